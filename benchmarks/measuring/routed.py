"""Checks and times a ragged matmul beside `torch._grouped_mm`.

There is one copy of the weights, so they are cold only if the live experts'
are much larger than L2.
"""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from measuring.contest import PEER_ERROR, WrongResultError, enter_ours
from measuring.ours import Arguments
from measuring.peers import rotate, row_offsets
from measuring.problem import Operand, Problem
from measuring.timing import Graph, median_times

REPLAYS = 15


class Result(NamedTuple):
    microseconds: float
    #: Weights and temporaries.
    memory_bytes: int


class RaggedArguments(Arguments):
    def __init__(self, problem: Problem, lhs: str) -> None:
        self.function = problem.benchmark.kind
        self.output = problem.new_output(problem.n)
        inputs = problem.lhs.blocked() if lhs == "nvfp4" else [problem.activations]
        self.weights: list[Tensor] = []
        parts = (torch.split(tensor, problem.n, 1) for tensor in problem.weights)
        for values, scales in zip(*parts, strict=True):
            experts = zip(values, scales, strict=True)
            blocked = [Operand(*expert).blocked()[1] for expert in experts]
            self.weights += [values.contiguous(), torch.stack(blocked)]
        self.copies = [[*inputs, *self.weights, row_offsets(problem), self.output]]


def enter_grouped_mm(problem: Problem) -> tuple[Graph, int]:
    """Returns its graph and its memory."""
    values, scales = problem.weights
    weights = problem.activations.new_empty((*values.shape[:2], problem.k))
    for expert, matrix in enumerate(weights):
        matrix.copy_(Operand(values[expert], scales[expert]).dequantize())
    ends = row_offsets(problem)[1:].clone()

    def product(weights: Tensor) -> Tensor:
        return torch._grouped_mm(problem.activations, weights.mT, offs=ends)

    graph = Graph(problem, rotate(problem, product, [[weights]]))
    error = graph.check().relative
    if error > PEER_ERROR:
        raise WrongResultError(f"torch._grouped_mm errs by {error:.3g} in norm")
    return graph, weights.nbytes


def measure(
    problem: Problem, lhs: str, libraries: list[Path], with_peer: bool
) -> list[Result]:
    """Returns a result for each of our libraries, and then the peer's."""
    arguments = RaggedArguments(problem, lhs)
    weight_bytes = sum(tensor.nbytes for tensor in arguments.weights)
    entries = []
    for library in libraries:
        graph, measurement = enter_ours(problem, arguments, library)
        entries.append((graph, weight_bytes + measurement["workspace_bytes"]))
    if with_peer:
        entries.append(enter_grouped_mm(problem))
    times = median_times([graph for graph, _ in entries], REPLAYS)
    return [Result(t, size) for t, (_, size) in zip(times, entries, strict=True)]
