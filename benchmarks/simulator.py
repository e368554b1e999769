"""Times the simulator, with all checks on, and shows how its cost grows.

Exits with 1 if a figure misses its target.
"""

import math
import os
import sys
import tempfile
from pathlib import Path

from codegen import BUILD, Cost, measure
from workloads import program

BASE = (256, 4096, 7168)
#: Ten times the work, along each dimension in turn.
LARGER = [(2560, 4096, 7168), (256, 40960, 7168), (256, 4096, 71680)]
SECONDS, BYTES = 10, 10**9
#: Timings on a shared machine vary by this much.
NOISE = 1.1
ROW = "| {:<16} | {:>4} | {:>7} | {:>6} | {:>5} | {:>10} | {:>12} |"


def simulate(shape: tuple[int, int, int]) -> Cost:
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "gated.mlir")
        # With a long K the results would overflow f16.
        source.write_text(program("gated", [shape], "bf16"))
        return measure(BUILD / "bin/nvfp4-run", source, "--device=sim", "--check")


def main() -> int:
    print(
        ROW.format("Gated", "Work", "Seconds", "CPU s", "MB", "CPU growth", "MB growth")
    )
    print(ROW.format(*["---"] * 7))
    base = simulate(BASE)
    missed = []
    if base.seconds > SECONDS or base.peak_bytes > BYTES:
        missed.append("the base problem takes too much time or memory")
    for shape in [BASE, *LARGER]:
        cost = base if shape == BASE else simulate(shape)
        name, work = "x".join(map(str, shape)), math.prod(shape) // math.prod(BASE)
        growth = cost.cpu_seconds / base.cpu_seconds, cost.peak_bytes / base.peak_bytes
        cells = [f"{x:.1f}" for x in (cost.seconds, cost.cpu_seconds, *growth)]
        cells.insert(2, f"{cost.peak_bytes / 1e6:.0f}")
        print(ROW.format(name, work, *cells), flush=True)
        if max(growth) > work * NOISE:
            missed.append(f"the cost of {name} grows faster than the work")
    print(
        "\nEach run compiles, simulates, and checks against the reference. "
        f"Measured on this machine's {os.cpu_count()} CPU cores."
    )
    for target in missed:
        print(f"missed: {target}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
