"""Runs nvfp4-run on failing-gpu.c: DIRECTORY, with x.mlir and libcuda.so.1"""

import os
import re
import subprocess
import sys

DIRECTORY = sys.argv[1]
OUT_OF_MEMORY, STUB, NO_DEVICE, OLD_PTX, MISMATCH = 2, 34, 100, 222, 803


def run(call, status, *flags):
    """The exit status and stderr, once nothing is seen to have leaked."""
    settings = {"FAIL_CALL": str(call), "FAIL_STATUS": str(status)}
    done = subprocess.run(
        ["nvfp4-run", f"{DIRECTORY}/x.mlir", *flags],
        env=os.environ | settings | {"LD_LIBRARY_PATH": DIRECTORY},
        capture_output=True,
        text=True,
        check=False,
    )
    assert re.search(r"calls; left(,? 0 \w+)+\n", done.stderr), (call, done.stderr)
    return done.returncode, done.stderr


def count_calls(*flags):
    status, log = run(0, 0, *flags)
    assert status == 0, log
    return int(re.search(r"(\d+) calls", log)[1])


# Timing goes on to make copies, a stream and events, and then 21 launches.
calls, timed = count_calls("--device=gpu"), count_calls("--bench")
for call in [*range(1, calls + 2), *range(timed - 23, timed - 18)]:
    status, log = run(call, OUT_OF_MEMORY, "--bench")
    assert status == 1 and "OUT_OF_MEMORY; free some GPU memory" in log, (call, log)

for cause, advice in [
    (NO_DEVICE, "check nvidia-smi"),
    (STUB, "stubs directory"),
    (MISMATCH, "reinstall the NVIDIA driver"),
]:
    status, log = run(1, cause, "--device=gpu")
    assert status == 1 and advice in log, log

# Left to choose, it says why it passes over a GPU.
status, log = run(1, MISMATCH)
assert status == 0 and "note: not using the GPU: cuInit failed" in log, log

# The simulator refuses the cubin, as an old driver would. The PTX comes next.
status, log = run(calls - 5, OLD_PTX, "--device=gpu")
assert status == 1 and "PTX_VERSION; update the NVIDIA driver" in log, log
