"""Times a matmul with a dynamic M beside programs compiled for each M, on a GPU.

It needs PyTorch with CUDA.
"""

import argparse
import statistics
import sys
from concurrent.futures import Future
from pathlib import Path

import torch
from measuring.compiling import (
    add_compiler_options,
    parallel_compiler,
    require_compiler,
)
from measuring.contest import OUR_FAILURES, enter_ours
from measuring.ours import Arguments
from measuring.problem import Problem
from measuring.report import print_row
from measuring.shapes import dense
from measuring.timing import median_times, start_on_gpu
from workloads import Benchmark

#: N and K.
WEIGHTS = [
    (8192, 8192),
    (18432, 4096),
    (7168, 16384),
    (28672, 4096),
    (4096, 14336),
    (7168, 2048),
]
ROWS = [1, 16, 33, 64, 100, 128, 200, 256, 300, 512, 1000, 3000]
REPLAYS = 11


def measure(
    benchmark: Benchmark, dynamic: Future[Path], static: Future[Path]
) -> list[float]:
    """Microseconds with each of the two libraries."""
    problem = Problem(benchmark)
    arguments = Arguments(problem, "nvfp4")
    try:
        entries = [
            enter_ours(problem, arguments.with_dynamic_rows(), dynamic.result()),
            enter_ours(problem, arguments, static.result()),
        ]
    except OUR_FAILURES as error:
        sys.exit(f"error: {benchmark.name}: {error}")
    return median_times([graph for graph, _ in entries], REPLAYS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_compiler_options(parser)
    options = parser.parse_args()
    start_on_gpu()
    require_compiler(options.compiler)

    print_row("M", *(f"{n}x{k}" for n, k in WEIGHTS))
    print_row(*["--:"] * (1 + len(WEIGHTS)))
    table = {m: dense(*((m, n, k) for n, k in WEIGHTS)) for m in ROWS}
    ratios = []
    with parallel_compiler(options.compiler, options.target) as compile_:
        dynamics = [
            compile_(benchmark, "nvfp4", "")
            for benchmark in dense(*((None, n, k) for n, k in WEIGHTS))
        ]
        statics = {m: [compile_(b, "nvfp4", "") for b in table[m]] for m in ROWS}
        for m in ROWS:
            times = list(map(measure, table[m], dynamics, statics[m]))
            ratios += [dynamic / static for dynamic, static in times]
            print_row(str(m), *(f"{a:.1f} / {b:.1f}" for a, b in times))
    print(
        "\nMicroseconds with a dynamic / a static M, measured on an "
        f"{torch.cuda.get_device_name()}.\nThe first takes "
        f"{statistics.geometric_mean(ratios):.2f} times as long as a geometric mean, "
        f"and {max(ratios):.2f} at worst."
    )


if __name__ == "__main__":
    main()
