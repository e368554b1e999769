"""Counts and times what needs no GPU: the kernels' code, compiling, simulating.

Exits with 1 if a figure misses its target.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workloads import BENCHMARKS, Benchmark

BUILD = Path(__file__).resolve().parent.parent / "build"
ROW = "| {:<26} | {:>4} | {:>9} | {:>5} | {:>6} | {:>9} | {:>9} | {:>7} |"

#: SASS instructions per four MMAs in CUTLASS 4.3.5, by the CTAs in an MMA.
LOOP_TARGETS = {1: 69, 2: 86}
COMPILE_SECONDS = 0.5
SIMULATED = "gated 256x4096x7168"
SIMULATION_SECONDS, SIMULATION_BYTES = 20, 10**9


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"error: {command[0]} failed")
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def find_nvdisasm() -> str:
    packaged = BUILD.glob("venv/lib/*/site-packages/nvidia/cu13/bin/nvdisasm")
    found = next(map(str, packaged), None) or shutil.which("nvdisasm")
    return found or sys.exit("error: nvdisasm is missing; `make bench` installs it")


class Code(NamedTuple):
    """What the machine code of one kernel holds."""

    ctas: int
    registers: int
    stack_bytes: int
    spills: int
    #: The instructions of the smallest loop with four MMAs or more, per four.
    loop: float


def read_code(cubin: Path) -> Code:
    listing = subprocess.check_output([find_nvdisasm(), cubin], text=True)
    instructions: list[str] = []
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"\s*(\.L_\w+):", line):
            labels[label[1]] = len(instructions)
        elif instruction := re.match(r"\s*/\*[0-9a-f]+\*/\s+([^.\s].*);", line):
            instructions.append(instruction[1])

    loops = []
    for end, text in enumerate(instructions):
        if branch := re.search(r"\bBRA\b.*`\((\.L_\w+)\)", text):
            body = instructions[labels[branch[1]] : end + 1]
            mmas = sum(bool(re.search(r"\bUTC\w*MMA\b", i)) for i in body)
            if mmas >= 4:
                loops.append((len(body), mmas))
    if not loops:
        sys.exit("error: the kernel has no loop of MMAs")
    length, mmas = min(loops)

    def attribute(name: str) -> int:
        found = re.search(rf"(?s)nvinfo : EIATTR_{name}\b.*?\.word\s+(0x\w+)", listing)
        return int(found[1], 16) if found else sys.exit(f"error: no {name} is listed")

    return Code(
        ctas=2 if any("MMA.2CTA" in text for text in instructions) else 1,
        registers=attribute("REGCOUNT"),
        stack_bytes=attribute("FRAME_SIZE"),
        spills=sum(bool(re.search(r"\b(STL|LDL)\b", text)) for text in instructions),
        loop=length * 4 / mmas,
    )


def report_code(benchmark: Benchmark, source: Path) -> list[str]:
    """Prints a row, and returns the targets that it misses."""
    cubin = source.with_suffix(".cubin")
    command = (BUILD / "bin/nvfp4-compile", source, "--emit=cubin", "-o", cubin)
    cost = min(measure(*command) for _ in range(3))
    code = read_code(cubin)
    cells = (
        *code[:4],
        f"{code.loop:.1f}",
        f"{cost.seconds:.2f}",
        f"{cost.cpu_seconds:.2f}",
    )
    print(ROW.format(benchmark.name, *cells), flush=True)
    missed = {
        "spills or has a stack": code.spills or code.stack_bytes,
        "has too long a main loop": code.loop > LOOP_TARGETS[code.ctas],
        "compiles too slowly": cost.seconds > COMPILE_SECONDS,
    }
    return [f"{benchmark.name} {what}" for what, happens in missed.items() if happens]


def report_simulation(source: Path) -> list[str]:
    cost = measure(BUILD / "bin/nvfp4-run", source, "--device=sim", "--check")
    print(
        f"{SIMULATED}, simulated and checked: {cost.seconds:.1f} s "
        f"({cost.cpu_seconds:.1f} s of CPU), {cost.peak_bytes / 1e6:.0f} MB"
    )
    within = cost.seconds <= SIMULATION_SECONDS and cost.peak_bytes <= SIMULATION_BYTES
    return [] if within else ["simulating takes too much time or memory"]


def main() -> int:
    missed = []
    print(
        ROW.format(
            "Problem",
            "CTAs",
            "Registers",
            "Stack",
            "Spills",
            "Main loop",
            "Compile s",
            "CPU s",
        )
    )
    print(ROW.format(*["---"] * 8))
    with tempfile.TemporaryDirectory() as directory:
        sources = {
            b.name: Path(directory, f"{i}.mlir") for i, b in enumerate(BENCHMARKS)
        }
        for benchmark in BENCHMARKS:
            sources[benchmark.name].write_text(benchmark.program())
            missed += report_code(benchmark, sources[benchmark.name])
        print(
            "\nCTAs: in one MMA. Main loop: SASS instructions per four MMAs, counted."
        )
        print(f"Times: measured on this machine's {os.cpu_count()} CPU cores.")
        missed += report_simulation(sources[SIMULATED])
    for target in missed:
        print(f"missed: {target}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
