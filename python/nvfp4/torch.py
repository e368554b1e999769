"""PyTorch tensors, and the ops in `torch.ops.nvfp4`.

This is imported when a tensor is first seen. Import it yourself to load an
exported graph that holds the ops.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _devices, _matmul, _native
from ._arrays import Library, Shape, numpy_dtype
from ._tensor import QuantizedTensor

__all__: list[str] = []

_DTYPES = {
    str(dtype).removeprefix("torch."): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_INTEGERS = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}
_PLAIN_TENSORS = Tensor, torch.nn.Parameter
_HAS_EXCHANGE_API = hasattr(Tensor, "__dlpack_c_exchange_api__")


@functools.cache
def _device(place: int) -> torch.device:
    return torch.device(f"cuda:{place}" if place != _devices.HOST else "cpu")


class _Torch(Library):
    name = "torch"
    xp = torch

    def adopt(self, array: Tensor, name: str, is_written: bool = False) -> Tensor:
        return array

    def inspect(self, array: Tensor, name: str) -> tuple[Shape, str, int]:
        if array.layout is not torch.strided or not (array.is_cuda or array.is_cpu):
            raise ValueError(
                f"expected {name} to be a dense tensor on the CPU or a CUDA device, "
                f"but got {array.layout} on {array.device}"
            )
        return array.shape, _NAMES[array.dtype], array.get_device()

    def empty(self, shape: Shape, dtype: str, place: int) -> Tensor:
        return torch.empty(*shape, dtype=_DTYPES[dtype], device=_device(place))

    def to_numpy(self, array: Tensor) -> Any:
        raw = array.detach().view(_DTYPES[_INTEGERS[array.itemsize]])
        return raw.numpy().view(numpy_dtype(_NAMES[array.dtype]))

    def from_numpy(self, array: Any) -> Tensor:
        raw = torch.from_numpy(array.view(_INTEGERS[array.itemsize]))
        return raw.view(_DTYPES[str(array.dtype)])

    def launch(
        self, function: _native.Function, arguments: tuple[Any, ...], place: int
    ) -> None:
        if not _HAS_EXCHANGE_API:
            export = torch._C._to_dlpack
            arguments = tuple(x if isinstance(x, int) else export(x) for x in arguments)
        stream = torch._C._cuda_getCurrentRawStream(place)
        function.launch(_devices.gpu(place), arguments, stream, self.empty)

    def is_traced(self, array: Tensor) -> bool:
        return torch.compiler.is_compiling() or type(array) not in _PLAIN_TENSORS

    def trace(self, op: str, groups: Any, *options: Any) -> list[Tensor]:
        settings = _DTYPES[options[0]], *options[1]
        sides = [[side._arrays for side in group] for group in groups]
        if op == "grouped_matmul":
            lists = [
                [group[side][part] for group in sides if part < len(group[side])]
                for side in (0, 1)
                for part in (0, 1)
            ]
            return list(torch.ops.nvfp4.grouped_matmul(*lists, *settings))
        tensors = [x for arrays in sides[0] for x in (*arrays, None)[:2]]
        return [getattr(torch.ops.nvfp4, op)(*tensors, *settings)]

    def pad(self, array: Tensor, rows: int, columns: int) -> Tensor:
        raw = torch.nn.functional.pad(array.view(torch.uint8), (0, columns, 0, rows))
        return raw.view(array.dtype)

    def swap_axes(self, array: Tensor, first: int, second: int) -> Tensor:
        raw = array.view(torch.uint8).transpose(first, second)
        return raw.contiguous().view(array.dtype)

    def cast(self, array: Tensor, dtype: str) -> Tensor:
        return array.to(_DTYPES[dtype])

    def silu(self, array: Tensor) -> Tensor:
        return torch.nn.functional.silu(array)


_LIBRARY = _Torch()


def _operand(values: Tensor, scales: Tensor | None) -> QuantizedTensor | Tensor:
    return values if scales is None else QuantizedTensor(values, scales)


def _define(op: str, inputs: str) -> None:
    """Registers an op that takes the values and the scales of each operand."""
    is_grouped = op == "grouped_matmul"

    def split(arguments: Sequence[Any]) -> tuple[list[_matmul.Group], Any, Any]:
        inputs, dtype, options = arguments[:-4], arguments[-4], arguments[-3:]
        rows: Any = [inputs]
        if is_grouped:
            lhs, lhs_scales, *rhs = inputs
            rows = zip(lhs, lhs_scales or [None] * len(lhs), *rhs, strict=True)
        given = [list(map(_operand, row[::2], row[1::2])) for row in rows]
        return _matmul.take_groups(op, given)[0], dtype, options

    def run(*arguments: Any) -> Any:
        groups, dtype, options = split(arguments)
        results = _matmul.compute(op, groups, _matmul.output_dtype(dtype), options)
        return results if is_grouped else results[0]

    def fake(*arguments: Any) -> Any:
        groups, dtype, _ = split(arguments)
        results = [
            lhs._arrays[0].new_empty((*lhs.shape[:-1], rhs.shape[-2]), dtype=dtype)
            for lhs, rhs, *_ in groups
        ]
        return results if is_grouped else results[0]

    name = f"nvfp4::{op}"
    options = "ScalarType out_dtype, str device, str? target, str? schedule"
    result = "Tensor[]" if is_grouped else "Tensor"
    tags = [torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides]
    torch.library.define(name, f"({inputs}, {options}) -> {result}", tags=tags)
    torch.library.impl(name, ("cpu", "cuda"), run)
    torch.library.register_fake(name, fake)


_LHS = "Tensor lhs, Tensor? lhs_scales"
_define("matmul", f"{_LHS}, Tensor rhs, Tensor rhs_scales")
_define(
    "gated_matmul",
    f"{_LHS}, Tensor gate, Tensor gate_scales, Tensor up, Tensor up_scales",
)
_define(
    "grouped_matmul",
    "Tensor[] lhs, Tensor[] lhs_scales, Tensor[] rhs, Tensor[] rhs_scales",
)
