"""The products. Each is a list of groups: a left operand and its right ones."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _source
from ._arrays import Array, check_home, take
from ._devices import HOST
from ._program import Function, compile_for
from ._tensor import Operand, QuantizedTensor, expect_quantized, take_lhs

OUT_DTYPES = ("float16", "bfloat16", "float32")

Group: TypeAlias = Sequence[Operand]
#: The device, the target and the schedule.
Options: TypeAlias = tuple[str, str | None, str | None]

#: By all that their code depends on, which leaves out M.
_functions: dict[tuple[Any, ...], Function] = {}


def output_dtype(dtype: Any) -> str:
    """The name of a type that is given by name, or as any library's object."""
    if isinstance(dtype, str):
        name = dtype
    elif isinstance(dtype, type):
        name = np.dtype(dtype).name
    else:
        name = str(dtype).removeprefix("torch.")
    if name not in OUT_DTYPES:
        raise TypeError(
            f"expected out_dtype to be {' or '.join(OUT_DTYPES)}, but got {dtype!r}"
        )
    return name


def _label(op: str, name: str, index: int) -> str:
    return f"{name} of group {index}" if op == "grouped_matmul" else name


def _check(op: str, groups: Sequence[Group]) -> None:
    for index, group in enumerate(groups):
        for operand, role in zip(group, _source.OPERANDS[op], strict=True):
            name, lhs = _label(op, role, index), group[0]
            check_home(name, operand._home, groups[0][0]._home)
            batch = () if op == "grouped_matmul" else lhs._batch
            rows = group[1]._rows if role == "up" else operand._rows
            if operand.shape != (*batch, rows, lhs._k):
                raise ValueError(
                    f"expected {name} to have shape {(*batch, rows, lhs._k)}, "
                    f"as in [..., rows, K], but got {operand.shape}"
                )


def _prepare(
    op: str, groups: Sequence[Group], dtype: str, options: Options
) -> Function:
    _check(op, groups)
    device, target, schedule = options
    problems = [(lhs._batch, rhs._rows, lhs._k, lhs._dtype) for lhs, rhs, *_ in groups]
    source = _source.write(op, problems, dtype, schedule).encode()
    place = groups[0][0]._home[1]
    return Function(compile_for(source, place, device, target), 0, device)


def compute(
    op: str,
    groups: Sequence[Group],
    dtype: str,
    options: Options,
    outs: Sequence[Array] = (),
) -> Sequence[Array]:
    """Runs one op, without global scales. A warm call checks nothing twice."""
    library, place = home = groups[0][0]._home
    key: tuple[Any, ...] = (op, dtype, options)
    arguments: list[Array] = []
    results: list[Array] = []
    for group in groups:
        lhs = group[0]
        for operand in group:
            key += operand._home, operand._batch, operand._k
            arguments += operand._arrays
        columns = group[1]._rows
        key += columns, group[-1]._rows, lhs._dtype
        if outs:
            out = outs[len(results)]
        else:
            out = library.empty((*lhs._batch, lhs._rows, columns), dtype, place)
        results.append(out)
        arguments.append(out)

    try:
        function = _functions[key]
    except (KeyError, TypeError):
        function = None
    if function is None:
        function = _functions[key] = _prepare(op, groups, dtype, options)
    if place == HOST:
        function._run_on_host(arguments, home)
    else:
        library.launch(function._native, tuple(arguments), place)
    return results


def _compose(
    op: str, groups: Sequence[Group], dtype: str, options: Options, is_scaled: bool
) -> Sequence[Array]:
    """Builds the result from ops of the array library, which can trace them."""
    _check(op, groups)
    lhs = groups[0][0]
    library = lhs._home[0]
    run = library.trace if library.is_traced(lhs._arrays[0]) else compute
    if not is_scaled:
        return run(op, groups, dtype, options)

    # The kernels take no global scales, so these multiply unrounded products.
    pairs = [(group[0], rhs) for group in groups for rhs in group[1:]]
    if op == "gated_matmul":
        products = [run("matmul", [pair], "float32", options)[0] for pair in pairs]
    else:
        products = list(run(op, pairs, "float32", options))
    for index, pair in enumerate(pairs):
        for operand in pair:
            if operand._global_scale is not None:
                products[index] = products[index] * operand._global_scale
    if op == "gated_matmul":
        products = [library.silu(products[0]) * products[1]]
    return [library.cast(product, dtype) for product in products]


def take_groups(op: str, given: Sequence[Sequence[Any]]) -> tuple[list[Group], bool]:
    """Also tells whether any operand has a global scale."""
    groups: list[Group] = []
    is_scaled = False
    for group in given:
        operands: list[Operand] = []
        for operand in group:
            if not isinstance(operand, QuantizedTensor):
                name = _label(op, _source.OPERANDS[op][len(operands)], len(groups))
                if operands:
                    expect_quantized(operand, name)
                operand = take_lhs(operand, name)
            elif operand._global_scale is not None:
                is_scaled = True
            operands.append(operand)
        groups.append(operands)
    return groups, is_scaled


def _multiply(
    op: str,
    given: Sequence[Sequence[Any]],
    out_dtype: Any,
    options: Options,
    outs: Sequence[Array],
) -> Sequence[Array]:
    groups, is_scaled = take_groups(op, given)
    lhs = groups[0][0]
    library = lhs._home[0]

    dtype = (lhs._dtype or "float16") if out_dtype is None else output_dtype(out_dtype)
    taken: list[Array] = []
    for out in outs:
        name, group = _label(op, "out", len(taken)), groups[len(taken)]
        dtypes = OUT_DTYPES if out_dtype is None and not taken else (dtype,)
        out, shape, dtype, _ = take(out, name, dtypes, lhs._home, True)
        wanted = (*group[0]._batch, group[0]._rows, group[1]._rows)
        if shape != wanted:
            raise ValueError(
                f"expected {name} to have shape {wanted}, but got {tuple(shape)}"
            )
        taken.append(out)

    if is_scaled or library.is_traced(lhs._arrays[0]):
        results = _compose(op, groups, dtype, options, is_scaled)
        for out, result in zip(taken, results, strict=False):
            out[...] = result
    else:
        results = compute(op, groups, dtype, options, taken)
    return outs or [library.present(result) for result in results]


def matmul(
    lhs: QuantizedTensor | Array,
    rhs: QuantizedTensor,
    *,
    out_dtype: Any = None,
    out: Array | None = None,
    device: str = "auto",
    target: str | None = None,
    schedule: str | None = None,
) -> Array:
    """Computes lhs @ rhs.T, [M, K] by [N, K], or a batch of such products.

    Args:
        lhs: On sm_90a, it may also be an array of float16 or bfloat16.
        out_dtype: float16, bfloat16 or float32. By default that of `out`, else
            that of a 16-bit `lhs`, else float16.
        out: Where to put the result. It must not overlap an operand.
        device: Where arrays on the CPU are multiplied: "gpu", "sim" for the
            simulator, or "auto" for a GPU if there is one. CUDA arrays always
            use their own GPU, and its current stream.
        target: Such as "sm_100a". By default, that of the device.
        schedule: The text of a `#nvfp4.schedule<...>` attribute.

    Returns:
        `out`, or a new array of the operands' kind.
    """
    options, outs = (device, target, schedule), () if out is None else (out,)
    return _multiply("matmul", ((lhs, rhs),), out_dtype, options, outs)[0]


def gated_matmul(
    lhs: QuantizedTensor | Array,
    gate: QuantizedTensor,
    up: QuantizedTensor,
    *,
    out_dtype: Any = None,
    out: Array | None = None,
    device: str = "auto",
    target: str | None = None,
    schedule: str | None = None,
) -> Array:
    """Computes silu(lhs @ gate.T) * (lhs @ up.T). The options are `matmul`'s."""
    options, outs = (device, target, schedule), () if out is None else (out,)
    return _multiply("gated_matmul", ((lhs, gate, up),), out_dtype, options, outs)[0]


def grouped_matmul(
    groups: Iterable[tuple[QuantizedTensor | Array, QuantizedTensor]],
    *,
    out_dtype: Any = None,
    out: Sequence[Array] | None = None,
    device: str = "auto",
    target: str | None = None,
    schedule: str | None = None,
) -> list[Array]:
    """Computes lhs @ rhs.T for each (lhs, rhs), all in one kernel.

    Each group has its own M, N and K. The options are `matmul`'s, but `out` is
    a list.
    """
    pairs = list(groups) if isinstance(groups, Iterable) else [groups]
    if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in pairs):
        raise TypeError("expected groups to be a list of (lhs, rhs) pairs")
    if out is not None and not (
        isinstance(out, (tuple, list)) and len(out) == len(pairs)
    ):
        raise ValueError(f"expected out to be a list of {len(pairs)} arrays")
    if not pairs:
        return []
    options = device, target, schedule
    return list(_multiply("grouped_matmul", pairs, out_dtype, options, out or ()))
