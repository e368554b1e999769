"""An NVFP4 matrix and the layouts of its scales."""

import math
import numbers
from typing import Any

from ._arrays import Array, Home, Library, Shape, take
from ._devices import HOST

VALUE_DTYPES = ("uint8", "int8", "float4_e2m1fn_x2")
SCALE_DTYPES = ("float8_e4m3fn", "uint8")
#: The number of values that share a scale.
BLOCK = 16


def _block(library: Library, scales: Array) -> Array:
    *batch, rows, columns = scales.shape
    tiles = (rows + 127) // 128, (columns + 3) // 4
    padded = library.pad(scales, tiles[0] * 128 - rows, tiles[1] * 4 - columns)
    atoms = padded.reshape((*batch, tiles[0], 4, 32, tiles[1], 4))
    return library.swap_axes(atoms, -4, -2)


def unblock(scales: Any, rows: int, columns: int) -> Any:
    """The row-major form of a NumPy array of blocked scales."""
    *batch, down, across, _, _, _ = scales.shape
    padded = scales.swapaxes(-4, -2).reshape(*batch, down * 128, across * 4)
    return padded[..., :rows, :columns]


def take_global_scale(scale: Any, home: Home) -> Any:
    """A float, or else an array whose number only the GPU or a graph can read."""
    if not isinstance(scale, numbers.Real):
        array, shape, _, _ = take(scale, "global_scale", ("float32", "float64"), home)
        if math.prod(shape) != 1:
            raise ValueError(
                f"expected global_scale to hold one number, but got {tuple(shape)}"
            )
        library, place = home
        if place != HOST or library.is_traced(array):
            return library.xp.reshape(array, ())
        scale = array.item()
    if not 0 < float(scale) < math.inf:
        raise ValueError(
            f"expected global_scale to be positive and finite, but got {scale}"
        )
    return float(scale)


class Operand:
    """What a product needs to know of a matrix."""

    def __init__(
        self, arrays: tuple[Array, ...], shape: Shape, home: Home, dtype: str | None
    ) -> None:
        self._arrays, self._home = arrays, home
        self._batch, self._rows, self._k = tuple(shape[:-2]), shape[-2], shape[-1]
        #: None for NVFP4.
        self._dtype = dtype
        self._global_scale: float | Array | None = None

    @property
    def shape(self) -> Shape:
        """The shape of the matrix, with K counted in numbers rather than bytes."""
        return (*self._batch, self._rows, self._k)


def take_lhs(lhs: Any, name: str) -> Operand:
    """The left operand may also be an array of 16-bit floats."""
    if not hasattr(lhs, "__dlpack__"):
        expect_quantized(lhs, name)
    try:
        array, shape, dtype, home = take(lhs, name, ("float16", "bfloat16"))
    except TypeError as error:
        raise TypeError(f"{error}; or else pass a QuantizedTensor") from None
    if len(shape) not in (2, 3):
        raise ValueError(
            f"expected {name} to have shape [M, K] or [batch, M, K], "
            f"but got {tuple(shape)}"
        )
    return Operand((array,), shape, home, dtype)


class QuantizedTensor(Operand):
    """A matrix [rows, K] in NVFP4, or a batch [batch, rows, K] of them.

    An element is its e2m1 value, times its block's scale, times `global_scale`.

    Args:
        values: [..., rows, K/2] bytes, with the even k in the low nibble. They
            are not copied.
        scales: e4m3 numbers or their bytes, one for every 16 values. Blocked
            ones, [..., ceil(rows/128), ceil(K/64), 32, 4, 4], are not copied.
            Row-major ones, [..., rows, K/16], are blocked here, once.
        global_scale: A number, or an array of one float.
    """

    def __init__(
        self, values: Array, scales: Array, global_scale: float | Array | None = None
    ) -> None:
        values, shape, _, home = take(values, "values", VALUE_DTYPES)
        if len(shape) not in (2, 3) or shape[-1] % (BLOCK // 2):
            raise ValueError(
                "expected values to have shape [rows, K/2] or [batch, rows, K/2], "
                f"with K a multiple of {BLOCK}, but got {tuple(shape)}"
            )
        *batch, rows, pairs = shape
        k = 2 * pairs

        scales, shape, _, _ = take(scales, "scales", SCALE_DTYPES, home)
        blocked = (*batch, (rows + 127) // 128, (k + 63) // 64, 32, 4, 4)
        if tuple(shape) != blocked:
            row_major = (*batch, rows, k // BLOCK)
            if tuple(shape) != row_major:
                raise ValueError(
                    f"expected scales to have shape {row_major} if row-major, or "
                    f"{blocked} if blocked, but got {tuple(shape)}"
                )
            scales = _block(home[0], scales)

        super().__init__((values, scales), (*batch, rows, k), home, None)
        if global_scale is not None:
            self._global_scale = take_global_scale(global_scale, home)

    @property
    def values(self) -> Array:
        """The packed values."""
        return self._home[0].present(self._arrays[0])

    @property
    def scales(self) -> Array:
        """The scales, always blocked."""
        return self._home[0].present(self._arrays[1])

    @property
    def global_scale(self) -> float | Array | None:
        """The factor on every element, if there is one."""
        return self._global_scale

    def __repr__(self) -> str:
        return f"QuantizedTensor(shape={self.shape}, global_scale={self.global_scale})"

    def __reduce__(self) -> tuple[Any, ...]:
        return QuantizedTensor, (self.values, self.scales, self.global_scale)


def expect_quantized(operand: object, name: str) -> None:
    if not isinstance(operand, QuantizedTensor):
        raise TypeError(
            f"expected {name} to be a QuantizedTensor, "
            f"but got {type(operand).__name__}; see nvfp4.quantize"
        )
