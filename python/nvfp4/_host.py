"""Runs compiled functions on copies of NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices, _native, _worker
from ._compiler import Code, load


def _lay_out(array: Any, wanted: _native.ArgumentType) -> Any:
    """A copy with the strides that the type fixes, and otherwise dense."""
    if array.ndim != len(wanted.strides) or array.size == 0:
        return array.copy()
    strides, span = [], 1
    for size, fixed in zip(array.shape[::-1], wanted.strides[::-1], strict=True):
        stride = span if fixed is None else fixed
        if stride < 0:
            raise ValueError(f"the type of {wanted.name} has a negative stride")
        strides.append(stride * array.itemsize)
        span = max(span + (size - 1) * stride, size * stride)
    buffer = np.zeros(span, array.dtype)
    copy = np.ndarray(array.shape, array.dtype, buffer, 0, strides[::-1])
    copy[...] = array
    return copy


def _run_here(
    code: Code, index: int, arguments: list[Any], gpu: _native.Device | None = None
) -> dict[int, Any]:
    """Returns the written arguments, by position."""
    function = load(code)[index]
    types = function.types
    copies = tuple(
        _lay_out(argument, wanted) if wanted.is_array else argument
        for argument, wanted in zip(arguments, types, strict=True)
    )
    function.run(gpu or _devices.simulator(code.target), copies)
    return {i: copies[i] for i, wanted in enumerate(types) if wanted.is_written}


def run(
    code: Code, index: int, arguments: Sequence[Any], gpu: _native.Device | None
) -> None:
    """Runs function number `index` on `gpu`, or without one, on the simulator."""
    # NumPy exports only its own types through DLPack.
    raw: list[Any] = [
        x if isinstance(x, int) else x.view(f"u{x.itemsize}") for x in arguments
    ]
    if gpu:
        results = _run_here(code, index, raw, gpu)
    else:
        results = _worker.call(code.target, _run_here, code, index, raw)
    for position, result in results.items():
        np.copyto(raw[position], result)
