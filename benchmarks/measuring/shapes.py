"""The problems that are timed on Hopper, and the speed-ups that we aim for."""

import math
from typing import NamedTuple

from workloads import BENCHMARKS, RIGHT_OPERANDS, Benchmark, parse_shapes

#: What an H200 sustains on random data, in FLOP and bytes per microsecond.
FLOP_RATE = 830e6
BYTE_RATE = 4.25e6
NVFP4_BYTES = 1 / 2 + 1 / 16


def dense(*shapes: tuple[int | None, int, int]) -> list[Benchmark]:
    return [Benchmark("matmul", [shape], math.nan) for shape in shapes]


class Suite(NamedTuple):
    name: str
    benchmarks: list[Benchmark]
    #: The geometric mean of the speed-ups over cuBLAS that we aim for.
    goal: float


SUITES = [
    Suite(
        "M = 1 and 16",
        dense((1, 8192, 8192), (16, 8192, 8192), (16, 28672, 4096)),
        2.7,
    ),
    Suite("M = 64", dense((64, 8192, 8192)), 2.0),
    Suite("The 11 shapes", BENCHMARKS, 1.25),
    Suite("4096³ and 8192³", dense((4096, 4096, 4096), (8192, 8192, 8192)), 0.9),
]
NAMED = {benchmark.name: benchmark for s in SUITES for benchmark in s.benchmarks}


def find_benchmark(name: str) -> Benchmark:
    """One of `NAMED`, or else a kind and shapes, as workloads.py takes them."""
    if name in NAMED:
        return NAMED[name]
    kind, *words = name.split(" ")
    try:
        shapes = [shape for word in words for shape in parse_shapes(word)]
    except ValueError:
        shapes = []
    if (
        kind not in ("matmul", "gated", "grouped")
        or not (len(shapes) == 1 or (shapes and kind == "grouped"))
        or not all(len(s) == 3 and all(s) and s[1:] == shapes[0][1:] for s in shapes)
    ):
        raise ValueError(f"expected a problem such as 'gated 8x512x256', got {name!r}")
    return Benchmark(kind, shapes, math.nan)


def sizes(benchmark: Benchmark) -> tuple[list[int], int, int]:
    """Each group's M, and the N and K that they share."""
    _, n, k = benchmark.shapes[0]
    assert n and k
    return [m for m, _, _ in benchmark.shapes if m is not None], n, k


def floor(benchmark: Benchmark) -> float:
    """The microseconds that an H200 needs for the arithmetic or for the bytes."""
    rows, n, k = sizes(benchmark)
    rows = [m for m in rows if m]
    weight_rows = n * len(RIGHT_OPERANDS[benchmark.kind])
    flop = 2 * sum(rows) * weight_rows * k
    moved = (sum(rows) + len(rows) * weight_rows) * k * NVFP4_BYTES + 2 * sum(rows) * n
    return max(flop / FLOP_RATE, moved / BYTE_RATE)
