"""Compares the default schedules with those of the fastest published kernels.

Both are compiled by nvfp4 and run on the simulator, so every time is modelled.
Exits with 1 if a default is slower than its baseline with dependent launch.
"""

import argparse
import math
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from baselines import BASELINES
from measuring.report import print_row
from workloads import Benchmark

TOOLS = Path(__file__).resolve().parent.parent / "build/bin"
#: A problem with more multiplications than this gets the cost model alone.
MOST_SIMULATED = 4096**3


class Figures(NamedTuple):
    sms: float
    mma_cycles: float
    loaded_bytes: float
    microseconds: float


class Result(NamedTuple):
    schedule: str
    estimated: Figures
    simulated: Figures | None

    @property
    def figures(self) -> Figures:
        return self.simulated or self.estimated


def run(program: str, tool: str, flag: str) -> str:
    done = subprocess.run(
        [TOOLS / tool, "-", flag],
        input=program,
        text=True,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"error: {tool} failed\n{done.stderr}")
    return done.stdout + done.stderr


def find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else sys.exit(f"error: no '{pattern}' in\n{text}")


def read_figures(report: str) -> Figures:
    units = ("SMs|CTAs", "MMA cycles", "bytes loaded", "us")
    return Figures(*(float(find(rf"([\d.]+) (?:{unit})", report)) for unit in units))


def summarize(explanation: str) -> str:
    def field(name: str) -> str:
        return find(rf"\b{name} = (\[.*?\]|\w+)", explanation)

    parts = ["x".join(re.findall(r"\d+", field("tile"))[:2])]
    if field("swap") == "true":
        parts.append("swapped")
    if field("split_k") != "1":
        parts.append(f"K/{field('split_k')}")
    if field("cluster") != "[1, 1]":
        parts.append(f"cluster {field('cluster')}")
    return ", ".join(parts)


def evaluate(benchmark: Benchmark, schedule: str, most_simulated: int) -> Result:
    program = benchmark.program(schedule)
    explanation = run(program, "nvfp4-compile", "--explain")
    work = sum(math.prod(size or 0 for size in shape) for shape in benchmark.shapes)
    simulated = None
    if work <= most_simulated:
        simulated = read_figures(run(program, "nvfp4-run", "--counters"))
    return Result(summarize(explanation), read_figures(explanation), simulated)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def format_times(results: list[Figures | None]) -> str:
    times = [f"{figures.microseconds:.2f}" for figures in results if figures]
    return " / ".join(times) or "-"


def format_prediction(figures: Figures | None, published: float) -> str:
    if not figures:
        return "-"
    return f"{figures.microseconds:.2f} ({figures.microseconds / published - 1:+.0%})"


def print_comparison(name: str, label: str, results: list[Result]) -> None:
    figures = results[0].figures
    print_row(
        name,
        f"{label}: {results[0].schedule}",
        f"{figures.sms:.0f}",
        f"{figures.mma_cycles:.0f}",
        f"{figures.loaded_bytes / 1e6:.1f}",
        format_times([result.simulated for result in results]),
        format_times([result.estimated for result in results]),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a problem's name")
    parser.add_argument(
        "--estimate", action="store_true", help="use the cost model alone"
    )
    options = parser.parse_args()
    most_simulated = 0 if options.estimate else MOST_SIMULATED
    chosen = [pair for pair in BASELINES if options.only in pair[0].name]
    if not chosen:
        parser.error(f"no problem's name contains '{options.only}'")

    models = ("Simulator, µs", "Cost model, µs")
    print_header("Problem", "Schedule", "SMs", "MMA cycles", "MB loaded", *models)
    predictions, missed = [], []
    for benchmark, baseline in chosen:
        plain, dependent, default = (
            evaluate(benchmark, schedule, most_simulated)
            for schedule in (baseline.schedule(), baseline.schedule(True), "")
        )
        print_comparison(benchmark.name, "baseline", [plain, dependent])
        print_comparison("", "default", [default])
        predictions.append((benchmark, plain))
        if default.figures.microseconds > dependent.figures.microseconds:
            missed.append(benchmark.name)
    print(
        "\nTimes are modelled. A baseline's second is with dependent launch. The other"
        "\nfigures are counted, by the cost model where the simulator has no time.\n"
    )

    print_header("Baseline", "Published, µs", *models)
    for benchmark, result in predictions:
        published = benchmark.published
        print_row(
            benchmark.name,
            published,
            format_prediction(result.simulated, published),
            format_prediction(result.estimated, published),
        )
    for name in missed:
        print(f"missed: the default for {name} is slower than its baseline")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
