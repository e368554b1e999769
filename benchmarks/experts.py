"""Checks and times ragged matmuls on a Hopper GPU, beside torch._grouped_mm in bf16.

The experts are DeepSeek-V3's. It needs PyTorch with CUDA, and 80 GB on the GPU.

    experts.py
    experts.py --only 'down.* 32 tokens' --schedule 'tile = [128, 8, 256]'
"""

import argparse
import math
import random
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from measuring.compiling import (
    CompileError,
    add_compiler_options,
    parallel_compiler,
    require_compiler,
)
from measuring.report import print_row
from workloads import Benchmark, groups

EXPERTS, CHOSEN = 256, 8
#: Each projection's kind of op, N and K.
PROJECTIONS = {
    "gate and up": ("ragged_gated", 2048, 7168),
    "down": ("ragged", 7168, 2048),
}


def route(tokens: int, skew: float) -> list[int]:
    """Each expert's rows, if the one of rank r is chosen in proportion to r^-skew."""
    rng = random.Random(0)
    chances = [rank**-skew for rank in rng.sample(range(1, EXPERTS + 1), EXPERTS)]
    rows = [0] * EXPERTS
    for _ in range(tokens):
        chosen: set[int] = set()
        while len(chosen) < CHOSEN:
            chosen.update(rng.choices(range(EXPERTS), chances))
        for expert in chosen:
            rows[expert] += 1
    return rows


class Case(NamedTuple):
    name: str
    kind: str
    rows: list[int]
    n: int
    k: int

    def whole(self) -> Benchmark:
        """As the compiler sees it."""
        shape = len(self.rows), sum(self.rows), self.n, self.k
        return Benchmark(self.kind, [shape], math.nan)

    def by_expert(self) -> Benchmark:
        return Benchmark(self.kind, groups(self.rows, self.n, self.k), math.nan)


def list_cases() -> Iterator[Case]:
    for tokens in (32, 4096):
        for routing, skew in (("uniform", 0), ("skewed", 1)):
            for projection, (kind, n, k) in PROJECTIONS.items():
                name = f"{projection}, {tokens} tokens, {routing}"
                yield Case(name, kind, route(tokens, skew), n, k)
    kind, n, k = PROJECTIONS["down"]
    for experts in (1, 1024):
        rows = [0] * (experts - 1) + [1]
        yield Case(f"down, one row, the last of {experts}", kind, rows, n, k)


def run(options: argparse.Namespace, cases: list[Case]) -> None:
    schedules = ["", *options.schedule]
    with parallel_compiler(options.compiler, options.target) as compile_:
        libraries = [
            [compile_(case.whole(), options.lhs, fields) for fields in schedules]
            for case in cases
        ]
        # Here, so that --help works without PyTorch.
        import torch
        from measuring.problem import Problem
        from measuring.routed import measure
        from measuring.timing import start_on_gpu

        start_on_gpu()
        print("| Problem | Live experts | nvfp4 | `_grouped_mm` | Speed-up | Memory |")
        print("| --- | --: | --: | --: | --: | --: |")
        for case, futures in zip(cases, libraries, strict=True):
            with_peer = len(case.rows) == EXPERTS
            paths = [future.result() for future in futures]
            results = measure(Problem(case.by_expert()), options.lhs, paths, with_peer)
            for fields, ours in zip(schedules, results, strict=False):
                cells = [
                    f"{case.name}; {fields}" if fields else case.name,
                    str(sum(m > 0 for m in case.rows)),
                    f"{ours.microseconds:.1f}",
                    "", "", "",
                ]  # fmt: skip
                if with_peer:
                    peer = results[-1]
                    cells[3:] = [
                        f"{peer.microseconds:.1f}",
                        f"{peer.microseconds / ours.microseconds:.2f}",
                        f"{ours.memory_bytes / peer.memory_bytes:.1%}",
                    ]
                print_row(*cells)
        device = torch.cuda.get_device_name()
        print(
            f"\nMicroseconds, measured on an {device} with torch {torch.__version__}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="a pattern for problems' names")
    parser.add_argument(
        "--lhs", choices=["nvfp4", "bf16"], default="nvfp4", help="our activations"
    )
    parser.add_argument(
        "--schedule",
        action="append",
        default=[],
        help="the fields of a schedule to time beside the default; may be repeated",
    )
    add_compiler_options(parser)
    options = parser.parse_args()
    cases = [case for case in list_cases() if re.search(options.only, case.name)]
    if not cases:
        sys.exit(f"error: no problem's name matches {options.only!r}")
    require_compiler(options.compiler)
    try:
        run(options, cases)
    except CompileError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
