"""Tables and a plot of the results that hopper.py stores."""

import importlib
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from measuring.shapes import NAMED, SUITES, floor

BASELINE = "cuBLAS bf16"
#: Our columns, by the type of their activations.
OURS = {"nvfp4": "nvfp4", "bf16": "nvfp4, bf16 lhs"}


class Measurement(TypedDict, total=False):
    """Either `failure`, or the others."""

    microseconds: float
    #: The worst element's error, over what `nvfp4-run --check` allows it.
    of_tolerance: float
    #: Of ours.
    workspace_bytes: int
    #: Of a peer: the fastest of its ways.
    way: str
    failure: str


class Results(TypedDict):
    device: str
    versions: dict[str, str]
    replays: int
    #: By problem, and then by column.
    problems: dict[str, dict[str, Measurement]]


def columns_of(results: Results) -> list[str]:
    return list(dict.fromkeys(c for row in results["problems"].values() for c in row))


def speed_up(results: Results, problem: str, column: str) -> float | None:
    row = results["problems"].get(problem, {})
    baseline, time = (row.get(c, {}).get("microseconds") for c in (BASELINE, column))
    return baseline / time if baseline and time else None


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def print_row(*cells: object) -> None:
    """Of a table that is shown while it is measured."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_time(measurement: Measurement) -> str:
    if "failure" in measurement:
        return "failed"
    mark = "†" if measurement["of_tolerance"] > 1 else ""
    return f"{measurement['microseconds']:.1f}{mark}"


def format_mean(ratios: list[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"{statistics.geometric_mean(known):.2f}" if known == ratios else ""


def markdown(results: Results) -> str:
    columns = columns_of(results)
    rivals = [column for column in columns if column != BASELINE]
    times = table(
        ["Problem", "H200 floor", *columns],
        (
            [name, f"{floor(NAMED[name]):.1f}", *(format_time(row[c]) for c in columns)]
            for name, row in results["problems"].items()
        ),
    )
    means = table(
        [f"Speed-up over {BASELINE}, geometric mean", "Goal", *rivals],
        (
            [suite.name, f"{suite.goal:.2f}"]
            + [
                format_mean([speed_up(results, b.name, c) for b in suite.benchmarks])
                for c in rivals
            ]
            for suite in SUITES
        ),
    )
    versions = ", ".join(" ".join(item) for item in results["versions"].items())
    notes = [
        f"Microseconds, measured on an {results['device']} with {versions}.",
        f"Each is the median of {results['replays']} replays of a CUDA graph, on random"
        " data, with the weights rotated past L2. The floor is modelled.",
    ]
    if "†" in times:
        notes.append("† Right to 1% in norm, but outside our tolerance somewhere.")
    failures = {
        f"- {column} failed: {measurement['failure']}": None
        for row in results["problems"].values()
        for column, measurement in row.items()
        if "failure" in measurement
    }
    return "\n\n".join([times, means, "\n".join([*notes, *failures])])


def plot(results: Results, path: Path) -> None:
    """Bars of each problem's speed-up over the baseline. Needs matplotlib."""
    importlib.import_module("matplotlib").rcParams["svg.fonttype"] = "none"
    figures = importlib.import_module("matplotlib.figure")
    figure = figures.Figure(figsize=(11, 4.8), layout="constrained")
    axes = figure.subplots()
    names = list(results["problems"])
    rivals = [column for column in columns_of(results) if column != BASELINE]
    width = 0.8 / max(len(rivals), 1)
    for index, column in enumerate(rivals):
        offset = (index + 0.5) * width - 0.4
        heights = [speed_up(results, name, column) or 0 for name in names]
        axes.bar([x + offset for x in range(len(names))], heights, width, label=column)
    axes.axhline(1, color="black", linewidth=0.8, label=BASELINE)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
    axes.set_ylabel(f"Speed-up over {BASELINE}")
    axes.set_title(f"NVFP4 weights, measured on an {results['device']}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)
