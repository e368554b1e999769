# RUN: %python %s %sim
"""Kernels and images that would take the simulator's stack, memory or time."""

import ctypes
import os
import struct
import tempfile

from kernel_cases import PASSED, Cases, expect_words, finish, kernel, run_apart

os.environ["NVFP4_SIM_STEPS"] = "100000"
BODY, FUNCTIONS = "st.global.b32 [mine], tid;", "// functions"
limits = Cases("limits", kernel(BODY, FUNCTIONS), expect_words([0, 1], block=2))


def chain(depth, calls_each):
    """Edits that have the kernel call `depth` functions, one within another."""
    functions = ".func f1() { ret; }" + "".join(
        f".func f{i + 1}() {{ {f'call f{i};' * calls_each} }}" for i in range(1, depth)
    )
    return (FUNCTIONS, functions), (BODY, f"call f{depth}; {BODY}")


limits.accepts("deep calls", *chain(256, 1))
for name, report, edits in [
    ("endless loop", "deadlock: .*after 100000 instr", [(BODY, "x: bra x;")]),
    (
        "endless divergence",
        "deadlock: .*NVFP4_SIM_STEPS",
        [(BODY, "x: @first bra y; mov.b32 a, 0; y: bra x;")],
    ),
    ("deeper calls", "unsupported: .*nested over 256 deep", chain(50_000, 1)),
    ("exponential calls", "unsupported: .*over 1048576 instructions", chain(64, 2)),
    (
        "local memory",
        "unsupported: .*'v' does not fit in 524288 bytes",
        [(BODY, ".local .b8 v[524289]; st.local.b8 [v], 0;")],
    ),
]:
    limits.refuses(name, report, *edits, assembles=False)


def load_cut_fat_binary(driver):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 1 << 40))
        module = ctypes.byref(ctypes.c_void_p())
        status = driver.status("cuModuleLoad", module, file.name.encode())
    assert status == "CUDA_ERROR_INVALID_IMAGE", status


assert run_apart(load_cut_fat_binary) == (PASSED, "")
finish()
