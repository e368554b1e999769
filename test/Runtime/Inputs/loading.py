"""Calls examples/c/linear.mlir with several M: LIBRARY WATCHING-DRIVER"""

import ctypes
import os
import sys

import numpy as np
from compiled_library import call, make_workspace
from cuda_driver import Driver

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
prepared, flagged = (
    ctypes.c_int.in_dll(ctypes.CDLL(sys.argv[2]), name)
    for name in ("prepared", "flagged")
)
x, sx, w, sw, out = (driver.buffer(np.zeros(1 << 21, "u1")).address for _ in range(5))
# The values of 1,024 rows take 128 KiB, and all other operands less.
for m in (1, 300, 1024):
    prepared.value = flagged.value = 0
    atoms = -(-m // 128)
    settings = make_workspace(library.linear_workspace_size, driver, [m, atoms, m])
    words = x, m, sx, atoms, w, sw, out, m
    assert call(library.linear, driver.path, words, **settings) == (0, "")
    print(f"rows {m}: prepared {prepared.value} kernels;", end=" ")
    print(f"maps keep the bit: {flagged.value}")

# A `~` in the driver's path is the home directory.
os.environ["HOME"], name = os.path.split(driver.path)
assert call(library.linear, f"~/{name}", words, **settings) == (0, "")
