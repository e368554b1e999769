"""Puts the NVFP4 modules into a model: all is prepared before anything changes."""

import copy
import fnmatch
import os
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from ._checkpoint import FLOATS, Checkpoint, Layer
from ._modules import Linear, SwiGLU, share_input_scale
from ._quantize import quantize
from ._swiglu import find_projections, has_hooks
from ._tensor import QuantizedTensor

#: These use their layers' weights, rather than call the layers.
_READ_WEIGHTS = nn.MultiheadAttention, nn.TransformerEncoderLayer

Progress: TypeAlias = Callable[[list[Any]], Iterable[Any]]


def _lineage(name: str) -> list[str]:
    """The name, and those of the modules around it."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(len(parts) + 1)]


def _gather_aliases(named: Iterable[tuple[str, Any]]) -> list[tuple[list[str], Any]]:
    """Each object once, with all of its names."""
    found: dict[int, tuple[list[str], Any]] = {}
    for name, item in named:
        found.setdefault(id(item), ([], item))[0].append(name)
    return list(found.values())


def _expect_shape(name: str, shape: Iterable[int], wanted: Tensor) -> None:
    if list(shape) != list(wanted.shape):
        raise ValueError(
            f"expected {name} to have shape {list(wanted.shape)}, as in the model, "
            f"but got {list(shape)}"
        )


def _quantize(name: str, linear: nn.Linear) -> Layer:
    weight = linear.weight.detach()
    try:
        if weight.is_meta:
            raise ValueError("it is on the meta device")
        # On a GPU, `quantize` does not wait to find this out.
        if not weight.isfinite().all():
            raise ValueError("it has NaN or inf")
        return Layer(quantize(weight.contiguous()), linear.bias)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"cannot quantize {name}.weight: {error}; skip= leaves it out"
        ) from None


class _Plan:
    """The modules and tensors that are to take the place of a model's own."""

    def __init__(
        self,
        model: nn.Module,
        checkpoint: Checkpoint | None,
        skip: list[str],
        options: dict[str, Any],
    ) -> None:
        self._model, self._checkpoint = model, checkpoint
        self._skip, self._options = skip, options
        self._named = dict(model.named_modules(remove_duplicate=False))
        self._quantized = set(checkpoint.layer_names if checkpoint else ())
        self._stored = set(checkpoint.tensor_names if checkpoint else ())
        self.modules: dict[str, nn.Module] = {}
        self.tensors: dict[str, Tensor] = {}

    def _is_skipped(self, name: str) -> bool:
        return any(
            fnmatch.fnmatchcase(x, p) for x in _lineage(name) for p in self._skip
        )

    def find_linears(self) -> list[tuple[list[str], nn.Linear]]:
        """The layers that may be replaced, each with all of its names."""
        linears = {
            name: module
            for name, module in self._named.items()
            if name
            and type(module) is nn.Linear
            and not self._is_skipped(name)
            and not isinstance(self._named[_lineage(name)[-2]], _READ_WEIGHTS)
        }
        for name in sorted(self._quantized - set(linears)):
            if not self._is_skipped(name):
                raise ValueError(
                    f"{name} is quantized in the checkpoint, but the model has no "
                    "torch.nn.Linear of that name to replace; skip= leaves it out"
                )
        if not self._checkpoint:
            # A weight that an embedding shares would only be held twice.
            tables = (x for x in self._named.values() if isinstance(x, nn.Embedding))
            tied = {id(table.weight) for table in tables}
            linears = {
                name: x for name, x in linears.items() if id(x.weight) not in tied
            }
        return _gather_aliases(linears.items())

    def _read(self, names: list[str], old: nn.Linear) -> Layer | None:
        """A layer of the checkpoint, or None if it is not stored quantized."""
        assert self._checkpoint
        shards = self._checkpoint._shards
        name = next((name for name in names if shards.under(f"{name}.")), None)
        if name is None:
            return None
        layer = self._checkpoint.layer(name)
        if not isinstance(layer.weight, QuantizedTensor):
            return None
        _expect_shape(f"the weight of {name}", layer.weight.shape, old.weight)
        if (layer.bias is None) != (old.bias is None):
            holder = "model" if layer.bias is None else "checkpoint"
            raise ValueError(f"only the {holder} has {name}.bias")
        if layer.bias is None:
            return layer
        return layer._replace(bias=layer.bias.to(old.bias.dtype))

    def add_linear(self, names: list[str], old: nn.Linear) -> None:
        layer = self._read(names, old) if self._checkpoint else _quantize(names[0], old)
        if layer is None:
            return
        if has_hooks(old):
            raise ValueError(
                f"{names[0]} has hooks, or a forward of its own, that would be lost"
            )
        new = Linear(*layer, dtype=old.weight.dtype, **self._options)
        new.train(old.training)
        if not old.weight.is_meta:
            new.to(old.weight.device)
        self.modules |= dict.fromkeys(names, new)

    def add_tensors(self) -> None:
        """Loads the rest, since smoothing and rotations change norms and the like."""
        state = self._model.state_dict(keep_vars=True)
        rest = (
            (name, tensor)
            for name, tensor in state.items()
            if isinstance(tensor, Tensor) and _lineage(name)[-2] not in self.modules
        )
        for names, old in _gather_aliases(rest):
            wanted = [name for name in names if not self._is_skipped(name)]
            if not wanted:
                continue
            stored = [name for name in wanted if name in self._stored] or wanted[:1]
            first = self._read_tensor(stored[0], old)
            self.tensors |= dict.fromkeys(names, first)
            # Tied tensors stay tied, unless the checkpoint tells them apart.
            for name in stored[1:]:
                if not torch.equal(new := self._read_tensor(name, old), first):
                    self.tensors[name] = new

    def _read_tensor(self, name: str, old: Tensor) -> Tensor:
        assert self._checkpoint
        new: Tensor = self._checkpoint.tensor(name)
        _expect_shape(name, new.shape, old)
        if (
            new.dtype != old.dtype
            and str(new.dtype).removeprefix("torch.") not in FLOATS
        ):
            raise ValueError(
                f"expected {name} to have dtype {old.dtype}, but got {new.dtype}"
            )
        new = new.to(new.device if old.is_meta else old.device, old.dtype)
        if isinstance(old, nn.Parameter):
            return nn.Parameter(new, old.requires_grad)
        return new

    def fuse_blocks(self) -> None:
        for name in {_lineage(name)[-2] for name in self.modules} - {""}:
            old = self._named[name]
            paths = [f"{name}.{child}" for child in find_projections(old) or ()]
            layers: list[Any] = [self.modules.get(path) for path in paths]
            if layers and all(layers) and share_input_scale(layers[0], layers[1]):
                self.modules[name] = SwiGLU(*layers).train(old.training)
                for path in paths:
                    del self.modules[path]

    def apply(self) -> list[str]:
        for name, new in {**self.tensors, **self.modules}.items():
            parent, _, child = name.rpartition(".")
            setattr(self._named[parent], child, new)
        return [name for name in self._named if name in self.modules]


def swap(
    model: nn.Module,
    checkpoint: Checkpoint | str | os.PathLike[str] | None = None,
    *,
    skip: str | Iterable[str] = (),
    quantize_input: bool | None = None,
    target: str | None = None,
    progress: Progress = iter,
) -> list[str]:
    """Replaces the linear layers and SwiGLU blocks inside a model.

    If it raises, the model is as it was.

    Args:
        checkpoint: Its quantized layers are replaced, and the model's other
            tensors are loaded from it. Without one, the model's own weights are
            quantized.
        skip: Names or shell patterns of modules to leave alone.
        quantize_input, target: As for `Linear`.
        progress: Wraps the list of layers to work through, as `tqdm` does.

    Returns:
        The names of the new modules.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"expected model to be a torch.nn.Module, but got {type(model).__name__}"
        )
    if checkpoint is not None:
        if not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint)
        if checkpoint._device is None:
            checkpoint = copy.copy(checkpoint)
            checkpoint._device = "cpu"
    patterns = [skip] if isinstance(skip, str) else list(skip)
    options = {"quantize_input": quantize_input, "target": target}

    plan = _Plan(model, checkpoint, patterns, options)
    for names, linear in progress(plan.find_linears()):
        plan.add_linear(names, linear)
    if not plan.modules:
        which = " that is NVFP4 in the checkpoint" if checkpoint else " to quantize"
        raise ValueError(f"there is no torch.nn.Linear inside the model{which}")
    if checkpoint:
        plan.add_tensors()
    plan.fuse_blocks()
    return plan.apply()
