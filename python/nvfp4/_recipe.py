"""NVFP4's rounding in NumPy. The conversion kernels give the same bytes."""

from typing import Any

import numpy as np

from ._arrays import numpy_dtype
from ._source import BLOCK

_E2M1, _E4M3 = "float4_e2m1fn", "float8_e4m3fn"
_LARGEST_VALUE, _LARGEST_SCALE = np.float32(6), np.float32(448)
#: The largest value times the largest scale.
RANGE = 2688.0


def _cast(array: Any, dtype: str) -> Any:
    with np.errstate(over="ignore"):
        return array.astype(numpy_dtype(dtype))


def fit_global_scale(x: Any, axis: int | None) -> Any:
    """Over the finite numbers of all of `x`, or of each row."""
    sizes = np.abs(_cast(x, "float32"))
    peak = sizes.max(axis=axis, initial=0, where=np.isfinite(sizes))
    fitted = peak / np.float32(RANGE)
    return fitted + (fitted == 0)


def _per_block(factors: Any, ndim: int) -> Any:
    """Lines one multiplier, or one for each index of the first axis, up with blocks."""
    return factors.reshape((-1, *[1] * ndim) if factors.size != 1 else ())


def encode(x: Any, factors: Any) -> tuple[Any, Any]:
    """The packed values and the row-major scales."""
    blocks = _cast(x, "float32").reshape(*x.shape[:-1], x.shape[-1] // BLOCK, BLOCK)
    peaks = np.abs(blocks).max(axis=-1, keepdims=True)
    peaks[~np.isfinite(peaks)] = np.nan
    factors = _per_block(factors, x.ndim)
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = peaks / (_LARGEST_VALUE * factors)
        scales = _cast(np.minimum(wanted, _LARGEST_SCALE), _E4M3)
        steps = scales.astype(np.float32) * factors
        ratios = np.divide(blocks, steps, out=np.zeros_like(blocks), where=steps > 0)
    codes = _cast(ratios.clip(-_LARGEST_VALUE, _LARGEST_VALUE), _E2M1)
    codes = codes.view(np.uint8).reshape(x.shape)
    return np.ascontiguousarray(codes[..., ::2] | codes[..., 1::2] << 4), scales[..., 0]


def decode(values: Any, scales: Any, factors: Any, dtype: str) -> Any:
    """Takes the bytes of the values, and of row-major scales."""
    codes = np.stack([values & 15, values >> 4], axis=-1).view(numpy_dtype(_E2M1))
    result = codes.astype(np.float32).reshape(*scales.shape, BLOCK)
    result *= scales.view(numpy_dtype(_E4M3)).astype(np.float32)[..., None]
    with np.errstate(over="ignore"):
        result *= _per_block(factors, values.ndim)
    return _cast(result.reshape(*values.shape[:-1], 2 * values.shape[-1]), dtype)
