"""Takes a product's results, and runs it."""

from collections.abc import Sequence
from typing import Any

from . import _graphs, _kernels
from ._arrays import OUT_DTYPES, check_home, output_dtype, take
from ._global_scale import GlobalScale, take_global_scale
from ._problem import Problem, Settings, write
from ._quantize import quantize
from ._source import BLOCK
from ._tensor import (
    Operand,
    QuantizedTensor,
    empty_parts,
    expect_quantized,
    expect_whole,
    from_parts,
)

_RESULT_DTYPES = (*OUT_DTYPES, "nvfp4")


def _take_quantized_out(problem: Problem, out: Any, scale: Any, divisor: Any) -> None:
    name, home = "out" + problem.suffix, problem.operands[0]._home
    if problem.shape[-1] % BLOCK:
        raise ValueError(
            f"expected N{problem.suffix} to be a multiple of {BLOCK} for an NVFP4 "
            f"result, but got {problem.shape[-1]}"
        )
    problem.factor = take_global_scale(scale, divisor, home, "out_")
    if out is None:
        return
    expect_quantized(out, name)
    expect_whole(out, name)
    check_home(name, out._home, home)
    problem.expect_shape("out", out.shape, problem.shape)
    if problem.factor is not None:
        raise ValueError(
            f"expected {name} or {problem.factor.name}, but got both; "
            "a QuantizedTensor brings its own global scale"
        )
    if out._is_copy:
        raise ValueError(
            f"expected {name} to be made from blocked scales, but it holds a copy of "
            "those that it was given, so they would not be written"
        )
    for array in out._arrays:
        home[0].adopt(array, name, True)
    problem.out, problem.factor = out, out._factor


def take_result(
    problem: Problem, dtype: Any, out: Any, scale: Any = None, divisor: Any = None
) -> str:
    """Takes `out_dtype`, `out` and a global scale for it. Returns the dtype's name."""
    lhs = problem.operands[0]
    if out is not None:
        problem.zeroes_rows = False
    if dtype is not None:
        dtype = output_dtype(dtype, _RESULT_DTYPES)
    elif out is None:
        dtype = lhs._dtype or "float32"
    elif isinstance(out, QuantizedTensor):
        dtype = "nvfp4"
    if dtype == "nvfp4":
        _take_quantized_out(problem, out, scale, divisor)
    elif scale is not None or divisor is not None:
        raise ValueError(
            "expected out_global_scale and out_global_divisor only with "
            "out_dtype='nvfp4'"
        )
    elif out is not None:
        name, dtypes = "out" + problem.suffix, (dtype,) if dtype else OUT_DTYPES
        problem.out, shape, dtype, _ = take(out, name, dtypes, lhs._home, True)
        if shape != problem.shape:
            problem.expect_shape("out", shape, problem.shape)
    chosen: str = dtype
    return chosen


def allocate(problem: Problem, dtype: str) -> Any:
    library, place = home = problem.operands[0]._home
    if dtype == "nvfp4":
        return from_parts(empty_parts(problem.shape, home), home, problem.factor)
    return library.empty(problem.shape, dtype, place)


def _with_multiplier(operand: Operand) -> Operand:
    home, factor = operand._home, operand._factor
    if factor is not None and (not factor.is_divisor or factor.count is not None):
        return operand
    given = 1.0
    if factor is not None:
        xp = home[0].xp
        given = home[0].present(xp.asarray(xp.reciprocal(factor.load())))
    factor = GlobalScale(given, "global_scale", False, home)
    pitch = operand._type[3]
    return Operand(operand._arrays, operand.shape, home, operand._dtype, factor, pitch)


def _unify_global_scales(problems: Sequence[Problem]) -> None:
    """Groups share a kernel, so where they differ, each gets a multiplier."""
    for side in (0, 1):
        if len({problem.operands[side]._type[4] for problem in problems}) > 1:
            for problem in problems:
                expect_whole(problem.operands[side], "an operand" + problem.suffix)
                problem.operands[side] = _with_multiplier(problem.operands[side])


def compute(settings: Settings, problems: Sequence[Problem], dtype: str) -> None:
    """Runs one op, and leaves each problem's result in its `out`."""
    first = problems[0]
    home = first.operands[0]._home
    key: list[Any] = [settings, dtype, first.zeroes_rows]
    arguments: list[Any] = []
    written: list[Any] = []
    if len(problems) > 1:
        _unify_global_scales(problems)
    for problem in problems:
        if problem.out is None:
            problem.out = allocate(problem, dtype)
        key += problem.key
        key += problem.inputs
        for operand in problem.operands:
            arguments += operand._arrays
            if operand._factor is not None:
                arguments.append(operand._factor.load())
        arguments += problem.arrays
        if dtype == "nvfp4":
            key.append(problem.out._key)
            arguments += problem.out._arguments()
            written += problem.out._arrays
        else:
            arguments.append(problem.out)
            written.append(problem.out)
    whole = tuple(key)
    kernel = _kernels.find(whole) or _kernels.build(
        whole, write(settings, problems, dtype), home[1], *settings[2:4]
    )
    _kernels.run(kernel, tuple(arguments), written, home)


def multiply(settings: Settings, problems: Sequence[Problem], dtype: str) -> None:
    """As `compute`, or else records that in a graph."""
    first = problems[0]
    lhs = first.operands[0]
    if dtype == "nvfp4" and first.out is None and first.factor is None:
        _multiply_and_fit(settings, problems)
    elif lhs._home[0].is_traced(lhs._arrays[0]):
        _graphs.record(settings, problems, dtype)
    else:
        compute(settings, problems, dtype)


def present(problem: Problem) -> Any:
    """A new result, as the caller's kind of array."""
    if isinstance(problem.out, QuantizedTensor):
        return problem.out
    return problem.operands[0]._home[0].present(problem.out)


def _multiply_and_fit(settings: Settings, problems: Sequence[Problem]) -> None:
    """Gives each new NVFP4 result the global scale that its numbers call for."""
    library = problems[0].operands[0]._home[0]
    if not library.can_compute:
        raise TypeError(
            f"expected out_global_scale, since none can be fitted on {library.name} "
            "arrays"
        )
    multiply(settings, problems, "float32")
    for problem in problems:
        problem.out = quantize(present(problem), device=settings[2], target=settings[3])
