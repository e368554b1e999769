"""Writes the MLIR program for a product."""

import re
from collections.abc import Sequence

from ._arrays import Shape

#: Each op's operands, in a group.
OPERANDS = {
    "matmul": ("lhs", "rhs"),
    "gated_matmul": ("lhs", "gate", "up"),
    "grouped_matmul": ("lhs", "rhs"),
}
_ELEMENTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32"}
#: Nothing that matches can reach beyond the attribute.
_SCHEDULE = re.compile(r'\s*#nvfp4\.schedule<([\w\s=,\[\]-]|"\w*")*>\s*')


def _memref(sizes: Sequence[int | str], element: str, inner: Sequence[int]) -> str:
    """A type with any outer strides, and these `inner` ones."""
    strides = ["?"] * (len(sizes) - len(inner)) + [str(stride) for stride in inner]
    shape = "".join(f"{size}x" for size in sizes)
    return f"memref<{shape}{element}, strided<[{', '.join(strides)}]>>"


def _quantized(batch: Shape, rows: int | None, k: int) -> list[str]:
    height, atoms = ("?", "?") if rows is None else (rows, (rows + 127) // 128)
    return [
        _memref([*batch, height, k // 2], "i8", [1]),
        _memref([*batch, atoms, (k + 63) // 64, 32, 4, 4], "f8E4M3FN", [16, 4, 1]),
    ]


def write(
    op: str,
    problems: Sequence[tuple[Shape, int, int, str | None]],
    dtype: str,
    schedule: str | None,
) -> str:
    """A function of each problem's operands and output in turn, for any M.

    A problem is its batch, N and K, and the type of a left operand without scales.
    """
    if schedule is not None and not (
        isinstance(schedule, str) and _SCHEDULE.fullmatch(schedule)
    ):
        raise ValueError(
            "expected schedule to be the text of a #nvfp4.schedule<...> attribute, "
            f"but got {schedule!r}"
        )
    arguments: list[str] = []
    clauses: dict[str, dict[str, str]] = {}

    def add(clause: str, types: list[str]) -> None:
        for spelling in types:
            name = f"%arg{len(arguments)}"
            arguments.append(f"{name}: {spelling}")
            clauses.setdefault(clause, {})[name] = spelling

    for batch, n, k, lhs_dtype in problems:
        if lhs_dtype:
            add("lhs", [_memref([*batch, "?", k], _ELEMENTS[lhs_dtype], [1])])
        else:
            add("lhs", _quantized(batch, None, k))
        for operand in OPERANDS[op][1:]:
            add(operand, _quantized(batch, n, k))
        add("outs", [_memref([*batch, "?", n], _ELEMENTS[dtype], [1])])

    lines = [f"func.func @{op}(", ",\n".join(arguments), ") {", f"nvfp4.{op}"]
    for clause, values in clauses.items():
        lines.append(f"{clause}({', '.join(values)} : {', '.join(values.values())})")
    if schedule:
        lines.append(f"{{schedule = {schedule}}}")
    return "\n".join([*lines, "return", "}"])
