"""Reads and checks the NVFP4 layers of ModelOpt and compressed-tensors files.

Users' pickles name this module, so `Layer` must stay in it.
"""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._arrays import LOADERS, Array, Shape
from .._formats.format import NVFP4
from .._runtime.errors import wrong_value
from .._tensor import QuantizedTensor
from .flavours import Flavour
from .shards import Shards

FLOATS = ("bfloat16", "float16", "float32", "float64")
#: These belong to the attention's cache, though they are stored with a layer.
_CACHE_PARTS = {"k_scale", "v_scale", "k_bias", "v_bias"}
#: What the tensors of other flavours are for.
_FOREIGN_PARTS = {
    "pre_quant_scale": "AWQ or SVDQuant",
    "svdquant_lora_a": "SVDQuant",
    "svdquant_lora_b": "SVDQuant",
    "weight_g_idx": "activation ordering",
    "weight_zero_point": "asymmetric quantization",
}
#: The least float32 whose reciprocal is normal too.
_TINY = float(np.finfo(np.float32).tiny)
_NAN_SCALE = 0x7F


class _Names(NamedTuple):
    """A producer's names for the parts of a layer."""

    values: str
    weight_global: str
    input_global: str


_MODELOPT = _Names("weight", "weight_scale_2", "input_scale")
_COMPRESSED = _Names("weight_packed", "weight_global_scale", "input_global_scale")


class Layer(NamedTuple):
    """A linear layer, or a stack of experts with the expert as its first axis.

    Attributes:
        weight: A `QuantizedTensor`, or a plain array if it was left unquantized.
        input_scale: The calibrated global scale for its input, if that multiplies.
        input_divisor: The same, if it divides. A weight-only layer has neither.
    """

    weight: QuantizedTensor | Array
    bias: Array | None = None
    input_scale: Array | None = None
    input_divisor: Array | None = None


class Checkpoint:
    """A safetensors checkpoint. Only the tensors that are asked for are read.

    They come from the files as they were when this was made, or reading raises.

    Args:
        path: A file, an index of shards, or a directory. The configuration is
            read from that directory, if it is there.
        device: Where to put PyTorch tensors. Without it, they are NumPy arrays.
        input_scales: If false, the inputs' scales are neither read nor checked.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: Any = None,
        *,
        input_scales: bool = True,
    ) -> None:
        self._shards = Shards(Path(path))
        self._flavour = Flavour(self._shards)
        # The configuration must be of the same save as the tensors.
        self._shards.expect_unchanged()
        self._device, self._wants_input_scales = device, input_scales

    @property
    def tensor_names(self) -> list[str]:
        """The name of every tensor."""
        return list(self._shards.names)

    @property
    def layer_names(self) -> list[str]:
        """The name of every quantized layer."""
        marks = ("weight_scale", _MODELOPT.weight_global, _COMPRESSED.values)
        split = (name.rpartition(".") for name in self._shards.names)
        return sorted({layer for layer, _, part in split if part in marks})

    def tensor(self, name: str) -> Array:
        """One tensor, as it is stored."""
        return self._present(self._shards.read(name))

    def layer(self, name: str) -> Layer:
        """The linear layer with a name like "model.layers.0.mlp.up_proj"."""
        return self._assemble(self._read_layer(name))

    def experts(self, pattern: str, indices: Iterable[int] | None = None) -> Layer:
        """One projection of many experts, stacked for `ragged_matmul`.

        Args:
            pattern: A layer's name with {} for the expert's number, such as
                "model.layers.0.mlp.experts.{}.up_proj".
            indices: Which experts, in the order wanted. By default, all.
        """
        if pattern.count("{}") != 1:
            raise ValueError(
                f"expected one {{}} for the expert's number, but got {pattern!r}"
            )
        before, _, after = pattern.partition("{}")
        if indices is None:
            found = (re.match(r"\d+", rest) for rest in self._shards.under(before))
            indices = range(1 + max((int(n[0]) for n in found if n), default=0))
        layers: list[dict[str, Any]] = []
        for index in indices:
            name = f"{before}{index}{after}"
            try:
                layers.append(self._read_layer(name))
                _expect_alike(name, layers[-1], layers[0])
            except (OSError, ValueError) as error:
                raise type(error)(f"expert {index}: {error}") from None
        if not layers:
            raise ValueError(f"expected at least one expert of {pattern}")
        return self._assemble(
            {part: np.stack([x.pop(part) for x in layers]) for part in list(layers[0])}
        )

    def _present(self, array: Any) -> Array:
        if self._device is None:
            return array
        return LOADERS["torch"]().from_numpy(array).to(self._device)

    def _assemble(self, stored: dict[str, Any]) -> Layer:
        parts = {part: self._present(array) for part, array in stored.items()}
        form = _COMPRESSED if _COMPRESSED.values in parts else _MODELOPT
        weight = parts[form.values]
        if form.weight_global in parts:
            weight = QuantizedTensor(
                weight,
                parts["weight_scale"],
                parts.get(_MODELOPT.weight_global),
                global_divisor=parts.get(_COMPRESSED.weight_global),
                scale_layout="row_major",
            )
        inputs = (parts.get(x.input_global) for x in (_MODELOPT, _COMPRESSED))
        return Layer(weight, parts.get("bias"), *inputs)

    def _read_layer(self, name: str) -> dict[str, Any]:
        """The checked parts of a layer, by the names that they are stored under."""
        prefix = f"{name}." if name else ""
        stored = set(self._shards.under(prefix)) - _CACHE_PARTS
        is_compressed = {_COMPRESSED.values, _COMPRESSED.weight_global} & stored
        form = _COMPRESSED if is_compressed else _MODELOPT
        weight = prefix + form.values
        self._flavour.expect_no_transform(weight)

        if (
            weight in self._shards
            and form is _MODELOPT
            and self._shards.describe(weight)[1] in FLOATS
        ):
            _expect_only(prefix, stored, {"weight", "bias"}, "an unquantized layer")
            parts = {"weight": self._read(weight, FLOATS, ("N", "K"))}
        else:
            parts = self._read_packed(prefix, stored, form)
        if "bias" in stored:
            shape = parts[form.values].shape[:1]
            parts["bias"] = self._read(f"{prefix}bias", FLOATS, shape)
        return parts

    def _read_packed(
        self, prefix: str, stored: set[str], form: _Names
    ) -> dict[str, Any]:
        weight = prefix + form.values
        self._flavour.expect_plain_order(weight)
        needs_input = self._flavour.has_input_scale(weight)
        known = {*form, "weight_scale", "bias"}
        _expect_only(prefix, stored, known, "a plain NVFP4 layer")

        values = self._read(weight, ("uint8",), ("N", "K/2"))
        parts = {
            form.values: values,
            "weight_scale": self._read_scales(f"{prefix}weight_scale", values),
            form.weight_global: self._read_global(prefix + form.weight_global),
        }
        if needs_input is None:
            needs_input = self._has_input_scales
        if self._wants_input_scales and (needs_input or form.input_global in stored):
            try:
                parts[form.input_global] = self._read_global(prefix + form.input_global)
            except ValueError as error:
                hint = "Checkpoint(input_scales=False) does without it"
                raise ValueError(f"{error}; {hint}") from None
        return parts

    @functools.cached_property
    def _has_input_scales(self) -> bool:
        parts = {name.rpartition(".")[2] for name in self._shards.names}
        return bool(parts & {_MODELOPT.input_global, _COMPRESSED.input_global})

    def _read(
        self, name: str, dtypes: tuple[str, ...], *shapes: tuple[int | str, ...]
    ) -> Any:
        """Reads a tensor that has one of the shapes. A string stands for any size."""
        shape, dtype = self._shards.describe(name)
        if dtype not in dtypes:
            raise wrong_value(name, f"have dtype {' or '.join(dtypes)}", dtype)
        if not any(_fits(shape, wanted) for wanted in shapes):
            wanted = " or ".join(f"[{', '.join(map(str, x))}]" for x in shapes)
            raise wrong_value(name, f"have shape {wanted}", list(shape))
        return self._shards.read(name)

    def _read_scales(self, name: str, values: Any) -> Any:
        rows, k = values.shape[0], NVFP4.packing * values.shape[1]
        if k % NVFP4.block:
            raise ValueError(
                f"expected {name} to cover blocks of {NVFP4.block}, "
                f"but its layer has K = {k}"
            )
        scales = self._read(name, (NVFP4.scale,), (rows, k // NVFP4.block))
        codes = scales.view(np.uint8)
        largest = codes.max(initial=0)
        if largest >= _NAN_SCALE:
            row, column = (bad := np.argwhere(codes >= _NAN_SCALE))[0]
            raise ValueError(
                f"{name} has {len(bad)} NaN or negative scales; the first is "
                f"{scales[row, column]}, at [{row}, {column}]"
            )
        # The mask leaves out the signs of two values.
        if largest == 0 and (values & 0x77).any():
            raise ValueError(f"{name} is all zeros, but the layer's values are not")
        return scales

    def _read_global(self, name: str) -> Any:
        number = float(self._read(name, FLOATS, (), (1,)).item())
        if not _TINY <= number <= 1 / _TINY:
            need = f"be positive, finite, and between {_TINY:.3g} and {1 / _TINY:.3g}"
            raise wrong_value(name, need, f"{number:.7g}")
        return np.array(number, np.float32)


def _fits(shape: Shape, wanted: tuple[int | str, ...]) -> bool:
    return len(shape) == len(wanted) and all(
        isinstance(size, str) or size == actual
        for actual, size in zip(shape, wanted, strict=True)
    )


def _expect_only(prefix: str, stored: set[str], known: set[str], kind: str) -> None:
    """A tensor that went unused would change the layer's meaning unnoticed."""
    if part := min(stored - known, default=None):
        use = _FOREIGN_PARTS.get(part)
        raise ValueError(
            f"{prefix}{part} is of a flavour that is not supported: "
            + (f"it is for {use}" if use else f"{kind} has no such tensor")
        )


def _expect_alike(name: str, parts: dict[str, Any], first: dict[str, Any]) -> None:
    def describe(array: Any) -> str:
        return "absent" if array is None else f"{array.dtype} {list(array.shape)}"

    for part in {**parts, **first}:
        actual, wanted = describe(parts.get(part)), describe(first.get(part))
        if actual != wanted:
            raise ValueError(
                f"expected {name}.{part} to be {wanted}, like the first expert's, "
                f"but it is {actual}"
            )
