"""Converts to and from NVFP4, on the CPU."""

from typing import Any, Literal

import numpy as np

from . import _devices
from ._arrays import NUMPY, Array, numpy_dtype, take
from ._matmul import OUT_DTYPES, output_dtype
from ._tensor import (
    BLOCK,
    QuantizedTensor,
    expect_quantized,
    take_global_scale,
    unblock,
)

_E2M1, _E4M3 = "float4_e2m1fn", "float8_e4m3fn"
_LARGEST_VALUE, _LARGEST_SCALE = np.float32(6), np.float32(448)


def _expect_host(place: int, name: str) -> None:
    if place != _devices.HOST:
        raise ValueError(
            f"expected {name} to be on the CPU, "
            f"but its device is {_devices.describe(place)}"
        )


def quantize(
    x: Array, global_scale: float | Array | Literal["auto"] | None = "auto"
) -> QuantizedTensor:
    """Rounds a matrix [rows, K], or a batch of them, to NVFP4.

    With g as the global scale, a block's scale s is e4m3(max |x| / 6g), and its
    values are e2m1(x / sg). Both round to nearest even and saturate. A block
    whose scale rounds to zero is all zeros. "auto" is max |x| / 2688, which
    uses the whole range of the scales, and None is 1.
    """
    x, shape, _, home = take(x, "x", (*OUT_DTYPES, "float64"))
    library, place = home
    _expect_host(place, "x")
    if len(shape) not in (2, 3) or shape[-1] % BLOCK:
        raise ValueError(
            "expected x to have shape [rows, K] or [batch, rows, K], "
            f"with K a multiple of {BLOCK}, but got {tuple(shape)}"
        )
    *outer, k = shape
    blocks = NUMPY.cast(library.to_numpy(x), "float32")
    blocks = blocks.reshape(*outer, k // BLOCK, BLOCK)
    peaks = np.abs(blocks).max(axis=-1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise ValueError("expected x to be finite in float32, but it has NaN or inf")

    if isinstance(global_scale, str) and global_scale == "auto":
        fitted = peaks.max(initial=0) / (_LARGEST_VALUE * _LARGEST_SCALE)
        global_scale = float(fitted) or 1.0
    elif global_scale is not None:
        global_scale = take_global_scale(global_scale, home)
    factor = np.float32(global_scale or 1)

    with np.errstate(over="ignore"):
        wanted = peaks / (_LARGEST_VALUE * factor)
        scales = NUMPY.cast(np.minimum(wanted, _LARGEST_SCALE), _E4M3)
        steps = scales.astype(np.float32) * factor
        ratios = np.divide(blocks, steps, out=np.zeros_like(blocks), where=steps > 0)
    codes = NUMPY.cast(ratios.clip(-_LARGEST_VALUE, _LARGEST_VALUE), _E2M1)
    codes = codes.view(np.uint8).reshape(shape)
    packed = np.ascontiguousarray(codes[..., ::2] | codes[..., 1::2] << 4)
    arrays = [library.present(library.from_numpy(a)) for a in (packed, scales[..., 0])]
    return QuantizedTensor(arrays[0], arrays[1], global_scale)


def dequantize(x: QuantizedTensor, out_dtype: Any = "float32") -> Array:
    """The numbers that `x` stands for, as float32, float16 or bfloat16."""
    expect_quantized(x, "x")
    dtype = output_dtype(out_dtype)
    library, place = x._home
    _expect_host(place, "x")
    values, scales = (library.to_numpy(array).view(np.uint8) for array in x._arrays)
    scales = unblock(scales, x._rows, x._k // BLOCK).view(numpy_dtype(_E4M3))
    codes = np.stack([values & 15, values >> 4], axis=-1).view(numpy_dtype(_E2M1))
    result = codes.astype(np.float32).reshape(*scales.shape, BLOCK)
    result *= scales.astype(np.float32)[..., None]
    if x._global_scale is not None:
        result *= x._global_scale
    result = NUMPY.cast(result.reshape(x.shape), dtype)
    return library.present(library.from_numpy(result))
