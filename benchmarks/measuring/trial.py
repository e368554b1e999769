"""The process in which sweep.py checks and times a library."""

import functools
from pathlib import Path

import torch

from measuring.contest import OUR_FAILURES, enter_ours
from measuring.ours import Arguments
from measuring.problem import Problem
from measuring.report import Measurement
from measuring.shapes import find_benchmark
from measuring.timing import median_times, use_side_stream

REPLAYS = 5


@functools.lru_cache(maxsize=1)
def operands(name: str, lhs: str) -> tuple[Problem, Arguments]:
    use_side_stream()
    problem = Problem(find_benchmark(name))
    return problem, Arguments(problem, lhs)


def prepare(name: str, lhs: str) -> str:
    """Does what is slow the first time. Returns the GPU's name."""
    problem, arguments = operands(name, lhs)
    problem.compare([arguments.output])
    return torch.cuda.get_device_name()


def measure(name: str, lhs: str, library: Path) -> Measurement:
    """Raises if the context can no longer be used."""
    try:
        try:
            graph, measurement = enter_ours(*operands(name, lhs), library)
        except OUR_FAILURES as error:
            torch.cuda.synchronize()
            return {"failure": str(error)}
        return {"microseconds": median_times([graph], REPLAYS)[0], **measurement}
    except RuntimeError as error:  # Of a class that would load PyTorch in the parent.
        raise RuntimeError(str(error).partition("\n")[0]) from None
