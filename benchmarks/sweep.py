"""Checks and times many schedules on a Hopper GPU, for fitting the cost model.

The plan is a JSON file that gives each problem a list of schedules' fields. A
problem is a row of hopper.py's table, or a kind and shapes as workloads.py takes
them. With no fields, the compiler chooses.

    {"matmul 16x8192x8192": ["", "split_k = 2, stages = 5"],
     "grouped 8x512x256 3*40x512x256": ["stages = 4"]}

A schedule that is refused, wrong, faults or hangs is recorded as a failure.
"""

import argparse
import collections
import json
import multiprocessing
import sys
from multiprocessing.pool import Pool
from pathlib import Path

from measuring.compiling import CompileError, add_compiler_options, parallel_compiler
from measuring.report import OURS, Measurement
from measuring.shapes import find_benchmark, floor

#: In seconds.
START_LIMIT = 120
TRIAL_LIMIT = 4


def prepare(name: str, lhs: str) -> str:
    from measuring import trial  # Only the worker waits for PyTorch to load.

    return trial.prepare(name, lhs)


def measure(name: str, lhs: str, library: Path) -> Measurement:
    from measuring import trial

    return trial.measure(name, lhs, library)


class Worker:
    """A process with a CUDA context, which is replaced if a kernel ruins it."""

    def __init__(self, lhs: str) -> None:
        # A plain fork would inherit the compilers' pipes, and hold them open.
        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(["torch", "triton"])
        self.lhs = lhs
        self.device = ""
        self.pool: Pool | None = None
        self.prepared = ""

    def stop(self) -> None:
        if self.pool:
            self.pool.terminate()
        self.pool, self.prepared = None, ""

    def measure(self, name: str, library: Path) -> Measurement:
        self.pool = self.pool or self.processes.Pool(1)
        if self.prepared != name:
            started = self.pool.apply_async(prepare, (name, self.lhs))
            self.device, self.prepared = started.get(START_LIMIT), name
        result = self.pool.apply_async(measure, (name, self.lhs, library))
        try:
            return result.get(TRIAL_LIMIT)
        except multiprocessing.TimeoutError:
            failure = f"no result in {TRIAL_LIMIT} seconds"
        except RuntimeError as error:
            failure = str(error)
        self.stop()
        return {"failure": failure}


def summarize(name: str, row: dict[str, Measurement], count: int) -> None:
    """Prints the best schedules, the compiler's own, and the commonest failures."""
    times = sorted((m["microseconds"], f) for f, m in row.items() if "failure" not in m)
    least = floor(find_benchmark(name))
    print(f"{name}: {len(times)} of {len(row)} ran; the floor is {least:.1f} µs")
    for rank, (time, fields) in enumerate(times):
        if rank < count or not fields:
            print(f"{time:9.2f}  {fields or '(no fields)'}")
    failures = collections.defaultdict(list)
    for fields, measurement in row.items():
        if "failure" in measurement:
            failures[measurement["failure"]].append(fields)
    for failure in sorted(failures, key=lambda f: -len(failures[f]))[:count]:
        print(
            f"{len(failures[failure]):4} fail  {failures[failure][0]}: {failure:.100}"
        )
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("plan", type=Path)
    parser.add_argument("--json", type=Path, help="where to store every time")
    parser.add_argument("--lhs", choices=OURS, default="nvfp4")
    parser.add_argument("--best", type=int, default=3, help="how many to print")
    add_compiler_options(parser)
    options = parser.parse_args()
    try:
        plan: dict[str, list[str]] = json.loads(options.plan.read_text())
        benchmarks = {name: find_benchmark(name) for name in plan}
    except (OSError, ValueError) as error:
        sys.exit(f"error: {options.plan}: {error}")

    worker = Worker(options.lhs)
    problems: dict[str, dict[str, Measurement]] = {}
    with parallel_compiler(options.compiler, options.target) as compile_:
        libraries = {
            name: {f: compile_(benchmarks[name], options.lhs, f) for f in schedules}
            for name, schedules in plan.items()
        }
        for name in plan:
            row = problems[name] = {}
            for fields, library in libraries[name].items():
                try:
                    row[fields] = worker.measure(name, library.result())
                except CompileError as error:
                    row[fields] = {"failure": f"refused: {error}"}
            summarize(name, row, options.best)
            if options.json:
                results = {"device": worker.device, "problems": problems}
                options.json.write_text(json.dumps(results, indent=1) + "\n")
    worker.stop()


if __name__ == "__main__":
    main()
