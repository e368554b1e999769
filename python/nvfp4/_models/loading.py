"""Matches a checkpoint with a model, so that neither has anything left over."""

import copy
import re
from collections.abc import Collection, Iterable

import torch
from torch import Tensor, nn

from .._checkpoint import FLOATS, Checkpoint, Layer
from .._ops.conversions import dequantize
from .._runtime.errors import wrong_value
from .parts import Parts, Patterns, gather_aliases, parent_of

#: What quantizers store, with the attention or its layers, for its cache.
_CACHE_SCALE = re.compile(r"(q|k|v|kv|prob)_(scale|zero_point)")
_CACHE_BIASES = "k_bias", "v_bias"
#: How many names a message lists.
_LISTED = 5


def _expect_shape(name: str, shape: Iterable[int], wanted: Tensor) -> None:
    if list(shape) != list(wanted.shape):
        need = f"have shape {list(wanted.shape)}, as in the model"
        raise wrong_value(name, need, list(shape))


def _cast(name: str, stored: Tensor, dtype: torch.dtype) -> Tensor:
    if stored.dtype == dtype:
        return stored
    is_float = str(stored.dtype).removeprefix("torch.") in FLOATS
    if not is_float or not dtype.is_floating_point:
        raise wrong_value(name, f"have dtype {dtype}", stored.dtype)
    result = stored.to(dtype)
    is_narrower = torch.finfo(dtype).max < torch.finfo(stored.dtype).max / 2
    if is_narrower and (result.to(stored.dtype).isfinite() != stored.isfinite()).any():
        raise ValueError(f"{name} has numbers too large for the model's {dtype}")
    return result


def _are_equal(first: Layer, second: Layer) -> bool:
    def flatten(layer: Layer) -> list[Tensor | None]:
        return [dequantize(layer.weight), *layer[1:]]

    return all(
        a is b if a is None or b is None else torch.equal(a, b)
        for a, b in zip(flatten(first), flatten(second), strict=True)
    )


def _refuse_shared(first: str, second: str) -> ValueError:
    return ValueError(
        f"{first} and {second} are one in the model, but differ in the checkpoint"
    )


class Loader:
    """Reads what a model needs from a checkpoint, and changes nothing."""

    def __init__(self, checkpoint: Checkpoint, parts: Parts, ignore: Patterns) -> None:
        #: Where tensors go that the model has on the meta device.
        self.device = checkpoint._device
        if self.device is None:
            devices = (x.device for x in parts.tensors.values() if not x.is_meta)
            self.device = next(devices, "cpu")
            checkpoint = copy.copy(checkpoint)
            checkpoint._device = "cpu"
        self._checkpoint, self._parts, self._ignore = checkpoint, parts, ignore
        self._unread = {x for x in checkpoint.tensor_names if not ignore.cover(x)}
        self._stored = frozenset(self._unread)
        self._computes_frequencies = any(
            name.endswith("inv_freq") and not parts.is_persistent(name)
            for name in parts.tensors
        )
        self.layer_names = {x for x in checkpoint.layer_names if not ignore.cover(x)}

    def _read_layer(self, name: str) -> Layer:
        """A quantized layer that is whole on both sides."""
        old = self._parts.modules[name]
        names = [f"{name}.{x}" for x in self._checkpoint._shards.under(f"{name}.")]
        if ignored := [x for x in names if self._ignore.cover(x)]:
            raise ValueError(
                f"cannot ignore {ignored[0]} without the rest of its quantized layer"
            )
        layer = self._checkpoint.layer(name)
        assert isinstance(old.weight, Tensor)
        _expect_shape(f"the weight of {name}", layer.weight.shape, old.weight)
        bias = getattr(old, "bias", None)
        if (layer.bias is None) != (bias is None):
            holder = "model" if layer.bias is None else "checkpoint"
            raise ValueError(f"only the {holder} has {name}.bias")
        self._unread.difference_update(names)
        if layer.bias is None or bias is None:
            return layer
        return layer._replace(bias=_cast(f"{name}.bias", layer.bias, bias.dtype))

    def read_linear(self, names: list[str]) -> Layer | None:
        """The layer with those names, or None if it is not stored quantized."""
        stored = [x for x in names if self._checkpoint._shards.under(f"{x}.")]
        quantized = [name for name in stored if name in self.layer_names]
        if not quantized:
            return None
        first, *others = quantized
        layer = self._read_layer(first)
        for name in stored:
            if name != first and not (
                name in others and _are_equal(layer, self._read_layer(name))
            ):
                raise _refuse_shared(first, name)
        return layer

    def _is_packed(self, name: str) -> bool:
        layer, _, part = name.rpartition(".")
        return part == "weight" and layer in self.layer_names

    def _read_tensor(self, name: str, old: Tensor) -> Tensor:
        if self._is_packed(name):
            # Other modules may hold their weight transposed.
            if not isinstance(self._parts.slot(name)[0], nn.Linear | nn.Embedding):
                raise ValueError(
                    f"{parent_of(name)} is quantized in the checkpoint, but is no "
                    "torch.nn.Linear or Embedding; ignore= leaves it as it is"
                )
            new: Tensor = dequantize(self._read_layer(parent_of(name)).weight)
        else:
            self._checkpoint._flavour.expect_no_transform(name)
            new = self._checkpoint.tensor(name)
            self._unread.discard(name)
        _expect_shape(name, new.shape, old)
        new = _cast(name, new, old.dtype).to(self.device if old.is_meta else old.device)
        if isinstance(old, nn.Parameter):
            return nn.Parameter(new, old.requires_grad)
        return new

    def read_tensors(self, replaced: Collection[str]) -> dict[str, Tensor]:
        """Those outside the replaced layers, since smoothing changes norms too."""
        parts, found = self._parts, dict[str, Tensor]()
        rest = (x for x in parts.tensors.items() if parent_of(x[0]) not in replaced)
        for names, old in gather_aliases(rest):
            wanted = [name for name in names if not self._ignore.cover(name)]
            needed = [name for name in wanted if parts.is_persistent(name)]
            stored = [
                name
                for name in wanted
                if (name in self._stored or self._is_packed(name))
                and (name in needed or old.is_meta or not self._is_needless(name))
            ]
            if not stored:
                if needed and wanted == names:
                    raise ValueError(
                        f"{needed[0]} is missing from the checkpoint; "
                        "ignore= keeps the model's own"
                    )
                continue
            first = self._read_tensor(stored[0], old)
            found |= dict.fromkeys(wanted, first)
            # Tied tensors stay tied, unless the checkpoint tells them apart.
            slots = {parts.slot(stored[0]): stored[0]}
            for name in stored[1:]:
                new, twin = self._read_tensor(name, old), slots.get(parts.slot(name))
                if not torch.equal(new, found[twin] if twin else first):
                    if twin:
                        raise _refuse_shared(twin, name)
                    aliases = (x for x in wanted if parts.slot(x) == parts.slot(name))
                    found |= dict.fromkeys(aliases, new)
                slots[parts.slot(name)] = name
        return found

    def _is_needless(self, name: str) -> bool:
        """Whether a tensor is of a kind that checkpoints hold, and models do not."""
        parent, _, part = name.rpartition(".")
        if part == "inv_freq":
            return self._computes_frequencies
        if _CACHE_SCALE.fullmatch(part):
            # There is one number, or one for each head.
            return self._checkpoint._shards.describe(name)[0][-1:] in ((), (1,))
        if part in _CACHE_BIASES:
            return isinstance(self._parts.modules.get(parent), nn.Linear)
        # A model of transformers lists those that it has no use for.
        listed = getattr(
            self._parts.modules[""], "_keys_to_ignore_on_load_unexpected", ()
        )
        return any(re.search(pattern, name) for pattern in listed or ())

    def expect_all_read(self, skip: Patterns) -> None:
        parts = self._parts
        left = [
            name
            for name in sorted(self._unread)
            # To skip what the model lacks can only mean to leave it out.
            if (skip.find(name) or "") in parts.modules and not self._is_needless(name)
        ]
        if left:
            more = f" and {len(left) - _LISTED} more" if len(left) > _LISTED else ""
            raise ValueError(
                f"the checkpoint has {', '.join(left[:_LISTED])}{more}, but the model "
                "has no place for that; ignore= leaves it out"
            )
