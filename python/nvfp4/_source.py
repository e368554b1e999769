"""Writes MLIR programs of one op."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from ._arrays import Shape

#: The number of values that share a scale.
BLOCK = 16
ELEMENTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32"}
#: The clause of the side inputs, which comes last.
SIDES = "epilogue ins"
#: Nothing that matches can reach beyond the attribute.
_SCHEDULE = re.compile(r'\s*#nvfp4\.schedule<([\w\s=,\[\]-]|"\w*")*>\s*')

#: A matrix, but for its rows: the batch, the columns, the dtype unless it is NVFP4,
#: any fixed pitch, and for a global scale, whether it divides and its count,
#: which is "?" for one in each row.
MatrixType: TypeAlias = tuple[
    Shape, int, str | None, int | None, tuple[bool, int | str | None] | None
]


def blocked_shape(shape: Shape) -> Shape:
    """That of the scales of a matrix."""
    return (*shape[:-2], (shape[-2] + 127) // 128, (shape[-1] + 63) // 64, 32, 4, 4)


def memref(
    sizes: Sequence[int | str], element: str, inner: Sequence[int] | None = None
) -> str:
    """A type with these `inner` strides and any outer ones, or else a dense one."""
    shape = "".join(f"{size}x" for size in sizes)
    if inner is None:
        return f"memref<{shape}{element}>"
    strides = ["?"] * (len(sizes) - len(inner)) + [str(stride) for stride in inner]
    return f"memref<{shape}{element}, strided<[{', '.join(strides)}]>>"


def _blocked(batch: Shape, rows: int | None, k: int) -> str:
    *_, down, across, _, _, _ = blocked_shape((rows or 0, k))
    sizes = *batch, "?" if rows is None else down, across, 32, 4, 4
    return memref(sizes, "f8E4M3FN", [16, 4, 1])


class Writer:
    """A function whose arguments are the op's operands, in the order of adding."""

    def __init__(self, op: str) -> None:
        self._op = op
        self._arguments: list[str] = []
        #: By keyword, and by the operand that it belongs to.
        self._clauses: dict[tuple[str, str], dict[str, str]] = {}

    def add(self, keyword: str, spelling: str, owner: str = "", axes: str = "") -> None:
        name = f"%arg{len(self._arguments)}"
        self._arguments.append(f"{name}: {spelling}")
        self._clauses.setdefault((keyword, owner), {})[name + axes] = spelling

    def add_word(self, keyword: str) -> None:
        """Adds a clause that has no operands."""
        self._clauses[keyword, ""] = {}

    def add_matrix(self, keyword: str, matrix: MatrixType, rows: int | None) -> None:
        batch, k, dtype, pitch, scaling = matrix
        outer = *batch, "?" if rows is None else rows
        if dtype:
            self.add(keyword, memref([*outer, k], ELEMENTS[dtype], [1]))
        else:
            inner = [1] if pitch is None else [pitch, 1]
            self.add(keyword, memref([*outer, k // 2], "i8", inner))
            self.add(keyword, _blocked(batch, rows, k))
        if scaling:
            is_divisor, count = scaling
            spelling = (
                memref([], "f32") if count is None else memref([count], "f32", [])
            )
            self.add("divisor" if is_divisor else "multiplier", spelling, keyword)

    def finish(self, region: str = "", schedule: str | None = None) -> str:
        if schedule is not None and not (
            isinstance(schedule, str) and _SCHEDULE.fullmatch(schedule)
        ):
            raise ValueError(
                "expected schedule to be the text of a #nvfp4.schedule<...> "
                f"attribute, but got {schedule!r}"
            )
        op = self._op
        lines = [f"func.func @{op}(", ",\n".join(self._arguments), ") {", f"nvfp4.{op}"]
        for keyword, owner in sorted(self._clauses, key=lambda x: x[0] == SIDES):
            uses = self._clauses[keyword, owner]
            operands = f"({', '.join(uses)} : {', '.join(uses.values())})"
            lines.append(keyword + operands if uses else keyword)
        if region:
            has_inputs = (SIDES, "") in self._clauses
            lines.append(region if has_inputs else f"epilogue {region}")
        if schedule:
            lines.append(f"{{schedule = {schedule}}}")
        return "\n".join([*lines, "return", "}"])


def block_scales(shape: Shape) -> str:
    """Converts the row-major scales of a matrix of this shape, or of other rows."""
    batch, k = shape[:-2], shape[-1]
    writer = Writer("block_scales")
    writer.add("ins", memref([*batch, "?", k // BLOCK], "f8E4M3FN", [1]))
    writer.add("outs", _blocked(batch, None, k))
    return writer.finish()


def convert(op: str, source: MatrixType, result: MatrixType) -> str:
    """Quantizes or dequantizes any number of rows."""
    writer = Writer(op)
    writer.add_matrix("ins", source, None)
    writer.add_matrix("outs", result, None)
    return writer.finish()
