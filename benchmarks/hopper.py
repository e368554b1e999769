"""Checks and times our kernels on a Hopper GPU, beside cuBLAS, Humming and Marlin.

It needs PyTorch with CUDA. A peer that is not installed is reported as failed.

    pip install torch==2.11.0 humming-kernels matplotlib
    pip install --no-deps vllm==0.21.0
    hopper.py --json results.json
    hopper.py --load results.json --plot results.svg
"""

import argparse
import importlib.metadata
import json
import re
import sys
from pathlib import Path

from measuring.compiling import (
    add_compiler_options,
    parallel_compiler,
    require_compiler,
)
from measuring.report import OURS, Results, markdown, plot
from measuring.shapes import NAMED

REPLAYS = 15


def installed_versions() -> dict[str, str]:
    return {
        name: distribution.version
        for name in ("torch", "humming-kernels", "vllm")
        for distribution in importlib.metadata.distributions(name=name)
    }


def run(options: argparse.Namespace) -> Results:
    names = [name for name in NAMED if re.search(options.only, name)]
    if not names:
        sys.exit(f"error: no problem's name matches {options.only!r}")
    if options.lhs:
        require_compiler(options.compiler)
    with parallel_compiler(options.compiler, options.target) as compile_:
        libraries = {
            name: {lhs: compile_(NAMED[name], lhs, "") for lhs in options.lhs}
            for name in names
        }
        # Here, so that --load works without PyTorch.
        import torch
        from measuring.contest import measure
        from measuring.problem import Problem
        from measuring.timing import start_on_gpu

        start_on_gpu()
        results = Results(
            device=torch.cuda.get_device_name(),
            versions=installed_versions(),
            replays=REPLAYS,
            problems={},
        )
        for name in names:
            print(name, file=sys.stderr, flush=True)
            row = measure(Problem(NAMED[name]), libraries[name], REPLAYS)
            results["problems"][name] = row
            if options.json:
                options.json.write_text(json.dumps(results, indent=1) + "\n")
    return results


def load(path: Path) -> Results:
    try:
        results: Results = json.loads(path.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {path}: {error}")
    if not (isinstance(results, dict) and set(results) >= Results.__required_keys__):
        sys.exit(f"error: {path} was not written by hopper.py --json")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="a pattern for problems' names")
    parser.add_argument(
        "--lhs",
        nargs="*",
        choices=OURS,
        default=list(OURS),
        help="the types of our activations; with none, only the peers run",
    )
    parser.add_argument("--json", type=Path, help="where to store the results")
    parser.add_argument("--load", type=Path, help="show stored results; run nothing")
    parser.add_argument("--plot", type=Path, help="where to draw them")
    add_compiler_options(parser)
    options = parser.parse_args()

    results = load(options.load) if options.load else run(options)
    print(markdown(results))
    if options.plot:
        plot(results, options.plot)
    return any(
        "failure" in row.get(column, {})
        for row in results["problems"].values()
        for column in OURS.values()
    )


if __name__ == "__main__":
    sys.exit(main())
