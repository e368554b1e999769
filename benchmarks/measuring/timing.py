"""Times calls by replaying CUDA graphs of them."""

import itertools
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

from measuring.problem import Call, Errors, Problem
from measuring.shapes import floor

#: A graph's calls add up to at least this many microseconds at the floor, so
#: that starting the graph costs next to nothing.
GRAPH_TIME = 1000
#: No launch is much quicker than this, however small its problem.
LAUNCH_TIME = 3

Result = TypeVar("Result")


def use_side_stream() -> None:
    """The default stream cannot be captured."""
    torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]


def start_on_gpu() -> None:
    """Exits if there is none."""
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch finds no GPU")
    use_side_stream()


class Replay(Generic[Result]):
    """A graph of whole rounds of `calls`, none of which takes under `least` us."""

    def __init__(self, calls: Sequence[Callable[[], Result]], least: float) -> None:
        self.calls = calls  # They own the operands.
        rounds = math.ceil(GRAPH_TIME / max(least, LAUNCH_TIME) / len(calls))
        self.length = rounds * len(calls)
        self.graph = torch.cuda.CUDAGraph()
        self.graph.capture_begin()
        try:
            for call in [*calls] * rounds:
                self.outputs = call()
        finally:
            self.graph.capture_end()


class Graph(Replay[list[Tensor]]):
    """Of one problem's `calls`, each of which has its own copy of the weights."""

    def __init__(self, problem: Problem, calls: list[Call]) -> None:
        self.problem = problem
        self.first_errors = problem.compare(calls[0]())
        super().__init__(calls, floor(problem.benchmark))

    def check(self) -> Errors:
        """The worse of the first call's errors and of a replay's."""
        for output in self.outputs:
            output.fill_(torch.nan)
        self.graph.replay()
        return Errors(*map(max, self.first_errors, self.problem.compare(self.outputs)))


def mark() -> torch.Event:
    event = torch.Event("cuda", enable_timing=True)
    event.record()
    return event


def median_times(graphs: Sequence[Replay[Result]], replays: int) -> list[float]:
    """Microseconds a call. The graphs take turns, so that all meet the same clocks."""
    for graph in graphs:
        graph.graph.replay()
    marks = [mark()]
    for graph in [*graphs] * replays:
        graph.graph.replay()
        marks.append(mark())
    torch.cuda.synchronize()
    times = [1e3 * start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return [
        statistics.median(times[index :: len(graphs)]) / graph.length
        for index, graph in enumerate(graphs)
    ]
