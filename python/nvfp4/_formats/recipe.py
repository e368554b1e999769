"""NVFP4's rounding in NumPy. The conversion kernels give the same bytes."""

from typing import Any

import numpy as np

from .._arrays import numpy_dtype
from .format import NVFP4

_LARGEST_VALUE = np.float32(NVFP4.largest_value)
#: The largest number that needs no global scale.
RANGE = float(NVFP4.largest_value * NVFP4.largest_scale)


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
    shape = *x.shape[:-1], x.shape[-1] // NVFP4.block, NVFP4.block
    blocks = _cast(x, "float32").reshape(shape)
    peaks = np.abs(blocks).max(axis=-1, keepdims=True)
    peaks[~np.isfinite(peaks)] = np.nan
    factors = _per_block(factors, x.ndim)
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = peaks / (_LARGEST_VALUE * factors)
        scales = _cast(np.minimum(wanted, NVFP4.largest_scale), NVFP4.scale)
        steps = scales.astype(np.float32) * factors
        ratios = np.divide(blocks, steps, out=np.zeros_like(blocks), where=steps > 0)
    codes = _cast(ratios.clip(-_LARGEST_VALUE, _LARGEST_VALUE), NVFP4.value)
    codes = codes.view(np.uint8).reshape(x.shape)
    return np.ascontiguousarray(codes[..., ::2] | codes[..., 1::2] << 4), scales[..., 0]


def decode(values: Any, scales: Any, factors: Any, dtype: str) -> Any:
    """Takes the bytes of the values, and of row-major scales."""
    codes = np.stack([values & 15, values >> 4], axis=-1).view(numpy_dtype(NVFP4.value))
    result = codes.astype(np.float32).reshape(*scales.shape, NVFP4.block)
    result *= scales.view(numpy_dtype(NVFP4.scale)).astype(np.float32)[..., None]
    with np.errstate(over="ignore"):
        result *= _per_block(factors, values.ndim)
    return _cast(result.reshape(*values.shape[:-1], 2 * values.shape[-1]), dtype)
