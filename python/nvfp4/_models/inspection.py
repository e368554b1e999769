"""Finds what a model holds or does that a change of its layers would break."""

import functools
import gc
import inspect
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from torch import Tensor, nn

_OF_EVERY_MODULE = {*vars(nn.Module()), "_compiled_call_impl"}
_TYPE_TESTS = {"isinstance", "issubclass", "type", "__class__"}
_WALKS = {"children", "modules", "named_children", "named_modules", "_modules"}


def has_hooks(module: nn.Module) -> bool:
    """Whether calling a module does more than its class says."""
    hooks = module._forward_hooks or module._forward_pre_hooks
    return bool(hooks) or "forward" in vars(module)


def own_attributes(module: nn.Module) -> dict[str, Any]:
    """The plain attributes that were set on a module."""
    return {k: x for k, x in vars(module).items() if k not in _OF_EVERY_MODULE}


def find_unregistered(value: Any) -> Iterator[Tensor | nn.Module]:
    """The tensors and modules in a plain attribute, which PyTorch knows nothing of."""
    pending, seen = [value], {}
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, Tensor | nn.Module):
            yield item
        elif isinstance(item, list | tuple | set | frozenset):
            pending += item
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, MethodType):
            pending.append(item.__self__)
        elif isinstance(item, functools.partial):
            pending += item.func, item.args, item.keywords
        elif isinstance(item, FunctionType):
            pending += item.__defaults__, *(item.__closure__ or ())
        elif isinstance(item, CellType):
            pending += gc.get_referents(item)


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


@functools.lru_cache(maxsize=256)
def _find_type_tests(kind: type) -> list[set[str]]:
    """The names in each function that `forward` reaches, and that asks for a type."""
    tests, seen = [], set()
    pending = [vars(base).get("forward") for base in kind.__mro__]
    while pending:
        function = pending.pop()
        function = getattr(function, "fget", getattr(function, "__func__", function))
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        function = inspect.unwrap(function)
        if not isinstance(function, FunctionType):
            continue
        names = _names_in(function.__code__)
        pending += (inspect.getattr_static(kind, name, None) for name in names)
        for value in [function.__globals__.get(name) for name in names]:
            if isinstance(value, FunctionType):
                if value.__globals__ is function.__globals__:
                    pending.append(value)
            else:
                values = value if isinstance(value, tuple) else (value,)
                names |= {x.__name__ for x in values if isinstance(x, type)}
        if names & _TYPE_TESTS:
            tests.append(names)
    return tests


def asks_for_type(owner: nn.Module, path: str, clues: set[str]) -> bool:
    """Whether `forward` may test a type of the part at that path inside `owner`.

    It may, if a function that tests types names the part and all of the `clues`.
    """
    kind: Any = type(owner)
    tests = [names for names in _find_type_tests(kind) if names >= clues]
    if not tests:
        return False
    # Code reaches the items of a container by the container's name.
    steps = path.split(".")
    while steps and isinstance(
        owner.get_submodule(".".join(steps[:-1])),
        nn.Sequential | nn.ModuleList | nn.ModuleDict,
    ):
        if any(steps[-1] in names for names in tests):
            return True
        steps.pop()
    return not steps or any(names & {steps[-1], *_WALKS} for names in tests)
