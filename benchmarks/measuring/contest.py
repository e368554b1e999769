"""Checks and times every contender on one problem."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import torch

from measuring import peers
from measuring.compiling import CompileError
from measuring.ours import Arguments, Kernel, LaunchError
from measuring.problem import Problem
from measuring.report import BASELINE, OURS, Measurement
from measuring.timing import Graph, median_times

PEERS: dict[str, Callable[[Problem], peers.Ways]] = {
    BASELINE: peers.cublas,
    "Humming": peers.humming,
    "Marlin": peers.marlin,
}

#: Peers round to bf16 between their steps, so they are held only to this
#: error in norm. We are held to the tolerance of each element.
PEER_ERROR = 1e-2

#: A graph that passed its check, and all of its measurement but the time.
Entry = tuple[Graph, Measurement]


class WrongResultError(Exception):
    pass


#: What can go wrong with our kernels and leave the context usable.
OUR_FAILURES = (CompileError, LaunchError, WrongResultError)


def enter_ours(problem: Problem, arguments: Arguments, library: Path) -> Entry:
    kernel = Kernel(library, arguments)
    graph = Graph(problem, kernel.calls())
    error = graph.check().of_tolerance
    if error > 1:
        raise WrongResultError(f"an error is {error:.3g} times the tolerance")
    return graph, {"of_tolerance": error, "workspace_bytes": kernel.workspace.nbytes}


def enter_peer(problem: Problem, peer: str) -> list[Entry]:
    entries: list[Entry] = []
    for way, calls in PEERS[peer](problem):
        graph = Graph(problem, calls)
        errors = graph.check()
        if errors.relative > PEER_ERROR:
            raise WrongResultError(f"{way}: the error is {errors.relative:.3g} in norm")
        entries.append((graph, {"of_tolerance": errors.of_tolerance, "way": way}))
    return entries


def measure(
    problem: Problem, libraries: dict[str, Future[Path]], replays: int
) -> dict[str, Measurement]:
    """`libraries` has ours for each type of activations. Returns every column."""
    entries: list[tuple[str, Entry]] = []
    row: dict[str, Measurement] = {}
    for lhs, library in libraries.items():
        try:
            entry = enter_ours(problem, Arguments(problem, lhs), library.result())
            entries.append((OURS[lhs], entry))
        except OUR_FAILURES as error:
            row[OURS[lhs]] = {"failure": str(error)}
    for peer in PEERS:
        try:
            entries += [(peer, entry) for entry in enter_peer(problem, peer)]
        except Exception as error:  # A peer may be missing, or raise anything.
            torch.cuda.synchronize()
            row[peer] = {"failure": repr(error)[:300]}

    times = median_times([graph for _, (graph, _) in entries], replays)
    for time, (column, (_, measurement)) in zip(times, entries, strict=True):
        if column not in row or time < row[column]["microseconds"]:
            row[column] = {"microseconds": time, **measurement}
    columns = [OURS[lhs] for lhs in libraries] + list(PEERS)
    return {column: row[column] for column in columns}
