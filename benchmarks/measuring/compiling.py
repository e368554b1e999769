"""Compiles benchmarks into shared libraries, on every core."""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from workloads import Benchmark, program

BUILT_COMPILER = Path(__file__).resolve().parents[2] / "build/bin/nvfp4-compile"


class CompileError(Exception):
    pass


class Compile(Protocol):
    def __call__(self, benchmark: Benchmark, lhs: str, fields: str) -> Future[Path]:
        """`lhs` is nvfp4 or bf16, and `fields` are those of a schedule."""


def add_compiler_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--compiler", type=Path, default=BUILT_COMPILER)
    parser.add_argument("--target", default="sm_90a")


def require_compiler(compiler: Path) -> None:
    if not compiler.exists():
        sys.exit(f"error: {compiler} does not exist; run make")


def compile_library(compiler: Path, target: str, source: str, library: Path) -> Path:
    flags = ["--emit=shared", f"--target={target}", "-o", str(library)]
    result = subprocess.run(
        [compiler.absolute(), "-", *flags],
        input=source,
        text=True,
        capture_output=True,
        check=False,
    )
    if result.returncode:
        line = result.stderr.partition("\n")[0]
        raise CompileError(line.partition("error: ")[2] or result.stderr[:500])
    return library


@contextlib.contextmanager
def parallel_compiler(compiler: Path, target: str) -> Iterator[Compile]:
    """The libraries last until the context ends."""
    numbers = itertools.count()

    def submit(benchmark: Benchmark, lhs: str, fields: str) -> Future[Path]:
        schedule = fields and f'target = "{target}", {fields}'
        source = program(benchmark.kind, benchmark.shapes, "bf16", schedule, lhs)
        library = Path(directory, f"{next(numbers)}.so")
        return pool.submit(compile_library, compiler, target, source, library)

    with tempfile.TemporaryDirectory() as directory:
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            yield submit
        finally:
            pool.shutdown(cancel_futures=True)
