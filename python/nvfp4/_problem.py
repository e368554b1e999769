"""One product's arguments: how they are checked, and the program that takes them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _epilogue
from ._arrays import OUT_DTYPES, Array, Shape, check_home, take
from ._devices import HOST
from ._epilogue import Activation
from ._global_scale import GlobalScale
from ._scales import expect_no_negative
from ._source import ELEMENTS, SIDES, Writer, memref
from ._tensor import (
    Operand,
    QuantizedTensor,
    expect_quantized,
    expect_whole,
    take_matrix,
)

#: Each op's matrices.
OPERANDS = {
    "matmul": ("lhs", "rhs"),
    "gated_matmul": ("lhs", "gate", "up"),
    "grouped_matmul": ("lhs", "rhs"),
    "ragged_matmul": ("lhs", "experts"),
    "ragged_gated_matmul": ("lhs", "gate", "up"),
}
_OFFSETS = "offsets", "scale_offsets"
#: The side inputs whose shape depends on M. Only modules pass a `row_scale`.
_BY_ROW = "residual", "row_scale"

#: The op, the activation, the device, the target and the schedule.
Settings: TypeAlias = tuple[str, Activation, str, str | None, str | None]
#: An input's name, its dtype, its shape unless that depends on M, and whether
#: its last stride is 1.
InputType: TypeAlias = tuple[str, str, Shape | None, bool]


def _take_lhs(lhs: Any, name: str) -> Operand:
    """The left operand may also be an array of 16-bit floats."""
    if not hasattr(lhs, "__dlpack__"):
        expect_quantized(lhs, name)
    try:
        return take_matrix(lhs, name, ("float16", "bfloat16"))
    except TypeError as error:
        raise TypeError(f"{error}; or else pass a QuantizedTensor") from None


class Problem:
    """A product, or one group of a grouped product.

    Making one checks what depends on M. `check` does the rest, which a warm call
    skips, since `key` tells it all.
    """

    #: An array or a QuantizedTensor, once it is given or allocated.
    out: Any = None
    #: The global scale of an NVFP4 result.
    factor: GlobalScale | None = None

    def __init__(
        self, op: str, matrices: Sequence[Any], inputs: Mapping[str, Any], suffix: str
    ) -> None:
        #: Follows the name of an argument, in an error.
        self.suffix = suffix
        self.operands: list[Operand] = [*matrices]
        lhs = matrices[0]
        if not isinstance(lhs, Operand):
            lhs = self.operands[0] = _take_lhs(lhs, "lhs" + suffix)
        self.key: list[Any] = [lhs._key]
        for rhs in matrices[1:]:
            if not isinstance(rhs, QuantizedTensor):
                expect_quantized(rhs, OPERANDS[op][len(self.key) // 2 + 1] + suffix)
            self.key += rhs._key, rhs._rows
        #: That of the result.
        self.shape: Shape = lhs._batch + (lhs._rows, matrices[1]._rows)  # noqa: RUF005
        #: The offsets, then the epilogue's side inputs.
        self.inputs: list[InputType] = []
        self.arrays: list[Array] = []
        #: Whether it is ragged, and its result is new.
        self.zeroes_rows = "offsets" in inputs
        if self.zeroes_rows:
            self._take_offsets(inputs["offsets"])
        for name, array in inputs.items():
            if array is not None and name != "offsets":
                self._take_input(name, array, OUT_DTYPES)

    def _take_input(self, name: str, array: Any, dtypes: tuple[str, ...]) -> None:
        home = self.operands[0]._home
        array, shape, dtype, _ = take(array, name + self.suffix, dtypes, home)
        if name == "residual" and shape != self.shape:
            self.expect_shape(name, shape, self.shape)
        is_dense = len(shape) > 0 and home[0].strides(array)[-1] == 1
        self.inputs.append((name, dtype, None if name in _BY_ROW else shape, is_dense))
        self.arrays.append(array)

    def _take_offsets(self, offsets: Any) -> None:
        self._take_input("offsets", offsets, ("int32",))
        lhs = self.operands[0]
        library, starts = lhs._home[0], lhs._scale_offsets
        if starts is None:
            return
        # With as many as there are offsets, the last is of no use.
        if library.can_compute and starts.ndim and starts.shape == self.arrays[0].shape:
            starts = starts[:-1]
        self._take_input("scale_offsets", starts, ("int32",))
        self._check_expert_scales()

    def _check_expert_scales(self) -> None:
        """Only the offsets tell which of the padded scales of `lhs` are used."""
        lhs = self.operands[0]
        library, place = lhs._home
        if place != HOST or library.is_traced(lhs._arrays[1]):
            return
        offsets, starts = (library.to_numpy(x).ravel() for x in self.arrays[-2:])
        counts = np.diff(np.maximum.accumulate(offsets.clip(0, lhs._rows)))
        pairs = zip(starts.tolist(), counts.tolist(), strict=False)
        rows = (slice(start, start + count) for start, count in pairs if start >= 0)
        expect_no_negative(library.to_numpy(lhs._arrays[1]), lhs._k, rows)

    def expect_shape(
        self, name: str, shape: Shape, *wanted: Shape, why: str = ""
    ) -> None:
        if tuple(shape) not in wanted:
            raise ValueError(
                f"expected {name}{self.suffix} to have shape "
                f"{' or '.join(map(str, wanted))}{why}, but got {tuple(shape)}"
            )

    def check(self, op: str, first: "Problem") -> None:
        """`first` is the first group."""
        lhs, rhs = self.operands[:2]
        is_ragged = op.startswith("ragged")
        if is_ragged and not rhs._batch:
            raise ValueError(
                f"expected {OPERANDS[op][1]} to have shape [E, N, K], "
                f"but got {rhs.shape}"
            )
        batch = () if is_ragged or op == "grouped_matmul" else lhs._batch
        stack = rhs._batch if is_ragged else batch
        count = stack[0] if stack else None
        for index, role in enumerate(OPERANDS[op]):
            operand, name = self.operands[index], role + self.suffix
            check_home(name, operand._home, first.operands[0]._home)
            outer = (*stack, rhs._rows) if index else (*batch, lhs._rows)
            why = ", as in [..., rows, K]"
            self.expect_shape(role, operand.shape, (*outer, lhs._k), why=why)
            if index or not is_ragged:
                expect_whole(operand, name)
            if operand._factor is not None:
                operand._factor.expect_count(count, f"{name}'s ")
        if self.factor is not None:
            self.factor.expect_count(count, "")
        self._check_inputs(stack)
        if self._dtypes() != first._dtypes():
            raise TypeError(
                f"expected every group to have the inputs {first._dtypes()}, "
                f"but those{self.suffix} are {self._dtypes()}"
            )

    def _check_inputs(self, stack: Shape) -> None:
        columns = self.shape[-1:]
        for name, _, shape, _ in self.inputs:
            if shape is None:
                continue
            if name == "offsets":
                why = ": a 0, then the end of each expert's rows"
                self.expect_shape(name, shape, (stack[0] + 1,), why=why)
            elif name == "scale_offsets":
                self.expect_shape(name, shape, stack)
            elif stack:
                self.expect_shape(name, shape, columns, (*stack, *columns))
            else:
                self.expect_shape(name, shape, columns)

    def _dtypes(self) -> dict[str, str]:
        """Those of the side inputs."""
        return {name: dtype for name, dtype, *_ in self.inputs if name not in _OFFSETS}

    def _declare(self, op: str, writer: Writer, dtype: str) -> None:
        lhs, *weights = self.operands
        writer.add_matrix("lhs", lhs._type, None)
        for role, rhs in zip(OPERANDS[op][1:], weights, strict=True):
            writer.add_matrix(role.replace("experts", "rhs"), rhs._type, rhs._rows)
        for name, element, shape, is_dense in self.inputs:
            if shape is not None and name in _OFFSETS:
                writer.add(name, memref(shape, "i32", []))
                continue
            sizes: Sequence[int | str]
            if name == "row_scale":
                sizes, axes = ["?"], "m"
            elif shape is None:
                sizes, axes = (*lhs._batch, "?", self.shape[-1]), "bmn"
            else:
                sizes, axes = shape, "en" if op.startswith("ragged") else "bn"
            spelling = memref(sizes, ELEMENTS[element], [1] if is_dense else [])
            writer.add(SIDES, spelling, axes=f"[{', '.join(axes[-len(sizes) :])}]")
        if self.zeroes_rows:
            writer.add_word("zero_other_rows")
        plain = lhs._batch, self.shape[-1], dtype, None, None
        writer.add_matrix("outs", self.out._type if dtype == "nvfp4" else plain, None)


def write(settings: Settings, problems: Sequence[Problem], dtype: str) -> str:
    """A function of each problem's operands, inputs and result in turn, for any M."""
    op, activation, _, _, schedule = settings
    writer = Writer(op)
    for problem in problems:
        problem.check(op, problems[0])
        problem._declare(op, writer, dtype)
    region = _epilogue.write(activation, "gated" in op, problems[0]._dtypes())
    return writer.finish(region, schedule)


def suffix(op: str, index: int) -> str:
    return f" of group {index}" if op == "grouped_matmul" else ""
