"""The modules and tensors of a model, by name."""

import fnmatch
from collections.abc import Iterable
from typing import TypeVar

from torch import Tensor, nn

T = TypeVar("T")


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def lineage(name: str) -> list[str]:
    """The names of the modules around something, outermost first, and its own."""
    steps = name.split(".")
    return [".".join(steps[:count]) for count in range(len(steps) + 1)]


def gather_aliases(named: Iterable[tuple[str, T]]) -> list[tuple[list[str], T]]:
    """Each object once, with all of its names."""
    found: dict[int, tuple[list[str], T]] = {}
    for name, item in named:
        found.setdefault(id(item), ([], item))[0].append(name)
    return list(found.values())


class Patterns:
    """Names or shell patterns. One that matches a module covers all that is in it."""

    def __init__(self, given: str | Iterable[str]) -> None:
        self._patterns = [given] if isinstance(given, str) else list(given)

    def find(self, name: str) -> str | None:
        """The outermost name in the lineage that matches."""
        for outer in lineage(name) if self._patterns else ():
            if any(fnmatch.fnmatchcase(outer, x) for x in self._patterns):
                return outer
        return None

    def cover(self, *names: str) -> bool:
        return any(self.find(name) is not None for name in names)


class Parts:
    """What a model holds. Something that is shared is there under every name."""

    def __init__(self, model: nn.Module) -> None:
        self.modules = dict(model.named_modules(remove_duplicate=False))
        self.tensors: dict[str, Tensor] = {
            **dict(model.named_parameters(remove_duplicate=False)),
            **dict(model.named_buffers(remove_duplicate=False)),
        }

    def slot(self, name: str) -> tuple[nn.Module, str]:
        """The module and the attribute that a name leads to."""
        parent, _, attribute = name.rpartition(".")
        return self.modules[parent], attribute

    def is_persistent(self, name: str) -> bool:
        """Whether a tensor is of the kind that is saved."""
        module, attribute = self.slot(name)
        return attribute not in module._non_persistent_buffers_set
