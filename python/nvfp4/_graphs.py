"""Records a product in a graph, whose ops take nothing but arrays and options."""

from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._epilogue import is_built_in, take_activation
from ._global_scale import GlobalScale
from ._problem import OPERANDS, Problem, Settings
from ._tensor import Operand, from_parts


def _name_factor(factor: GlobalScale | None) -> dict[str, Array]:
    if factor is None:
        return {}
    return {"global_divisor" if factor.is_divisor else "global_scale": factor.array}


def _name_parts(role: str, matrix: Any) -> dict[str, Array]:
    """A QuantizedTensor's arrays go by the names of its arguments."""
    if not isinstance(matrix, Operand):
        return {role: matrix}
    if matrix._dtype is not None:
        return {role: matrix._arrays[0]}
    parts = {"values": matrix._arrays[0], "scales": matrix._arrays[1]}
    parts.update(_name_factor(matrix._factor))
    if matrix._scale_offsets is not None:
        parts["scale_offsets"] = matrix._scale_offsets
    return {f"{role}.{name}": array for name, array in parts.items()}


def _name_arrays(op: str, problem: Problem) -> dict[str, Array]:
    arrays = {}
    for role, operand in zip(OPERANDS[op], problem.operands, strict=True):
        arrays.update(_name_parts(role, operand))
    for (name, *_), array in zip(problem.inputs, problem.arrays, strict=True):
        if name != "scale_offsets":
            arrays[name] = array
    for name, array in _name_factor(problem.factor).items():
        arrays[f"out_{name}"] = array
    # The rows of no expert keep what they held.
    if op.startswith("ragged") and problem.out is not None:
        arrays.update(_name_parts("out", problem.out))
    return arrays


def _is_plain(problem: Problem) -> bool:
    return not problem.inputs and all(x._factor is None for x in problem.operands)


def _record_plain(
    settings: Settings, problems: Sequence[Problem], dtype: str
) -> list[Array]:
    """Uses the ops that take just values and scales."""
    op, library = settings[0], problems[0].operands[0]._home[0]
    trace, options = library.trace, (library.dtype(dtype), *settings[2:])
    sides = [[side._arrays for side in problem.operands] for problem in problems]
    if op == "grouped_matmul":
        lists = [
            [group[side][part] for group in sides if part < len(group[side])]
            for side in (0, 1)
            for part in (0, 1)
        ]
        return list(trace(op, *lists, *options))
    arrays = [x for parts in sides[0] for x in (*parts, None)[:2]]
    return [trace(op, *arrays, *options)]


def record(settings: Settings, problems: Sequence[Problem], dtype: str) -> None:
    """Leaves each problem's result in its `out`."""
    op, is_gated = settings[0], "gated" in settings[0]
    library, _ = home = problems[0].operands[0]._home
    for problem in problems:
        problem.check(op, problems[0])
    activation = take_activation(settings[1], is_gated)
    is_plain = dtype != "nvfp4" and is_built_in(activation, is_gated)
    if is_plain and all(_is_plain(problem) for problem in problems):
        results = _record_plain(settings, problems, dtype)
    else:
        groups = [_name_arrays(op, problem) for problem in problems]
        arrays = [array for group in groups for array in group.values()]
        names = "; ".join([" ".join(list(group)) for group in groups])
        options = *activation, dtype, *settings[2:]
        results = library.trace(op, arrays, names, *options)

    for index, problem in enumerate(problems):
        if dtype != "nvfp4":
            result = results[index]
        else:
            parts = results[2 * index], results[2 * index + 1]
            result = from_parts(parts, home, problem.factor)
        if problem.out is None:
            problem.out = result
        else:
            assign(problem, result)


def arrays_of(result: Any) -> tuple[Array, ...]:
    return result._arrays if isinstance(result, Operand) else (result,)


def assign(problem: Problem, source: Any) -> None:
    """Copies another result of the same kind to the problem's."""
    library = problem.operands[0]._home[0]
    for pair in zip(arrays_of(problem.out), arrays_of(source), strict=True):
        library.assign(*pair)
