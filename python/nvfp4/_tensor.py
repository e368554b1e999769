"""An NVFP4 matrix, and the other operands of a product."""

from typing import Any

from ._arrays import VALUE_DTYPES, Array, Home, Shape, library_of, take
from ._devices import HOST
from ._global_scale import GlobalScale, take_global_scale
from ._scales import expect_no_negative, take_expert_scales, take_scales
from ._source import BLOCK, MatrixType, blocked_shape


class Operand:
    """What a kernel needs to know of a matrix."""

    #: For the rows of experts whose scales are padded one by one.
    _scale_offsets: Array | None = None

    def __init__(
        self,
        arrays: tuple[Array, ...],
        shape: Shape,
        home: Home,
        dtype: str | None,
        factor: GlobalScale | None = None,
        pitch: int | None = None,
    ) -> None:
        self._arrays, self._home, self._factor = arrays, home, factor
        self._batch, self._rows, self._k = tuple(shape[:-2]), shape[-2], shape[-1]
        #: None for NVFP4.
        self._dtype = dtype
        scaling = None if factor is None else (factor.is_divisor, factor.count)
        self._type: MatrixType = self._batch, self._k, dtype, pitch, scaling
        #: All that a kernel and its checks depend on, but for the rows.
        self._key = home, self._type, self._scale_offsets is None

    @property
    def shape(self) -> Shape:
        """The shape of the matrix, with K counted in numbers rather than bytes."""
        return (*self._batch, self._rows, self._k)

    def _arguments(self) -> tuple[Array, ...]:
        """What a kernel takes for `_type`."""
        if self._factor is None:
            return self._arrays
        return (*self._arrays, self._factor.load())


def take_matrix(
    array: Any, name: str, dtypes: tuple[str, ...], home: Home | None = None
) -> Operand:
    """Takes an array of floats [rows, K] or [batch, rows, K]."""
    array, shape, dtype, home = take(array, name, dtypes, home)
    if len(shape) not in (2, 3) or shape[-1] % BLOCK:
        raise ValueError(
            f"expected {name} to have shape [rows, K] or [batch, rows, K], "
            f"with K a multiple of {BLOCK}, but got {tuple(shape)}"
        )
    return Operand((array,), shape, home, dtype)


def _align_rows(
    values: Array, pairs: int, home: Home, may_copy: bool
) -> tuple[Array, int | None]:
    """For rows that are no multiple of 16 bytes, finds a pitch that is one.

    Without it, every call copies the values to its workspace.
    """
    library, place = home
    if library.is_traced(values):
        return values, None
    if place == HOST:
        return values, pairs + 8
    if may_copy and library.can_compute and library.strides(values)[-2] % 16:
        values = library.pad(values, 0, 8)[..., :pairs]
    pitch = library.strides(values)[-2]
    return values, None if pitch % 16 else pitch


class QuantizedTensor(Operand):
    """A matrix [rows, K] in NVFP4, or a batch [batch, rows, K] of them.

    An element is its e2m1 value, times its block's scale, times `global_scale`
    or divided by `global_divisor`.

    With blocked scales, nothing is copied. Other scales are blocked here, once,
    and then values on a GPU get a padded stride too, if K % 32 is 16.

    Args:
        values: [..., rows, K/2] bytes, with the even k in the low nibble.
        scales: e4m3 numbers or their bytes, one for every 16 values, and none
            negative. They are row-major, [..., rows, K/16], or blocked,
            [..., ceil(rows/128), ceil(K/64), 32, 4, 4].
        global_scale: A number, or an array of one float, or of one for each
            batch or expert.
        global_divisor: Its reciprocal, instead.
        scale_layout: Names the layout, where the shape does not: "128x4" for a
            blocked buffer of any shape, "8x4" for FlashInfer's small tiles, or
            "row_major". It is needed if rows is a multiple of 128 and K of 64,
            since a blocked buffer can then have the row-major shape.
        scale_offsets: For the `lhs` of a ragged product whose blocked scales are
            padded expert by expert: the row at which each one's start, as int32
            [E] or [E + 1].
    """

    def __init__(
        self,
        values: Array,
        scales: Array,
        global_scale: float | Array | None = None,
        *,
        global_divisor: float | Array | None = None,
        scale_layout: str | None = None,
        scale_offsets: Array | None = None,
    ) -> None:
        self._take(
            values, scales, global_scale, global_divisor, scale_layout, scale_offsets
        )
        library, place = self._home
        scales = self._arrays[1]
        if place == HOST and scale_offsets is None and not library.is_traced(scales):
            rows = [slice(0, self._rows)]
            expect_no_negative(library.to_numpy(scales), self._k, rows)

    def _take(
        self,
        values: Array,
        scales: Array,
        global_scale: Any = None,
        global_divisor: Any = None,
        scale_layout: str | None = None,
        scale_offsets: Array | None = None,
    ) -> None:
        """Checks all but the numbers in the scales."""
        values, shape, _, home = take(values, "values", VALUE_DTYPES)
        if len(shape) not in (2, 3) or shape[-1] % (BLOCK // 2):
            raise ValueError(
                "expected values to have shape [rows, K/2] or [batch, rows, K/2], "
                f"with K a multiple of {BLOCK}, but got {tuple(shape)}"
            )
        *outer, pairs = shape
        shape, pitch, is_copy = (*outer, 2 * pairs), None, False

        if scale_offsets is None:
            scales, is_copy = take_scales(scales, shape, scale_layout, home)
        else:
            scales = take_expert_scales(scales, shape, scale_layout, home)
            self._scale_offsets = take(
                scale_offsets, "scale_offsets", ("int32",), home
            )[0]
        if pairs % 16:
            values, pitch = _align_rows(values, pairs, home, is_copy)
        factor = take_global_scale(global_scale, global_divisor, home)
        Operand.__init__(self, (values, scales), shape, home, None, factor, pitch)
        self._is_copy = is_copy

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
        return self._present_factor(False)

    @property
    def global_divisor(self) -> float | Array | None:
        """What every element is divided by, if anything."""
        return self._present_factor(True)

    @property
    def scale_offsets(self) -> Array | None:
        """The row at which each expert's scales start, if they are padded apart."""
        offsets = self._scale_offsets
        return None if offsets is None else self._home[0].present(offsets)

    def _present_factor(self, is_divisor: bool) -> float | Array | None:
        if self._factor is None or self._factor.is_divisor != is_divisor:
            return None
        return self._factor.present(self._home[1])

    def __repr__(self) -> str:
        is_divisor = self._factor is not None and self._factor.is_divisor
        name = "global_divisor" if is_divisor else "global_scale"
        return f"QuantizedTensor(shape={self.shape}, {name}={getattr(self, name)})"

    def __getstate__(self) -> dict[str, Any]:
        names = "values", "scales", "global_scale", "global_divisor", "scale_offsets"
        state = {name: getattr(self, name) for name in names}
        state["dtypes"] = {}
        for name in ("values", "scales"):
            state[name], state["dtypes"][name] = self._home[0].freeze(state[name])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = dict(state)
        for name, dtype in parts.pop("dtypes", {}).items():
            if dtype:
                parts[name] = parts[name].view(
                    library_of(parts[name], name).dtype(dtype)
                )
        self._take(**parts)


def expect_quantized(operand: object, name: str) -> None:
    if not isinstance(operand, QuantizedTensor):
        raise TypeError(
            f"expected {name} to be a QuantizedTensor, "
            f"but got {type(operand).__name__}; see nvfp4.quantize"
        )


def expect_whole(operand: Operand, name: str) -> None:
    if operand._scale_offsets is not None:
        raise ValueError(
            f"expected {name} to have no scale_offsets, which are only for the lhs "
            "of a ragged product"
        )


def empty_parts(shape: Shape, home: Home) -> tuple[Array, Array]:
    """The values and the scales of a new NVFP4 matrix."""
    library, place = home
    *outer, k = shape
    if k % 32 and place != HOST and library.can_compute:
        values = library.empty((*outer, k // 2 + 8), "uint8", place)[..., : k // 2]
    else:
        values = library.empty((*outer, k // 2), "uint8", place)
    return values, library.empty(blocked_shape(shape), library.scale_dtype, place)


def from_parts(parts: Any, home: Home, factor: GlobalScale | None) -> QuantizedTensor:
    present = home[0].present
    return QuantizedTensor(present(parts[0]), present(parts[1]), factor)
