"""Calls `linear` of Hopper/library.mlir, badly and then well: LIBRARY DRIVER"""

import ctypes
import sys

import numpy as np
from compiled_library import call, make_workspace
from cuda_driver import Driver
from nvfp4_reference import Operand, count_mismatches

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
random = np.random.default_rng(0)
rhs = Operand.random(random, 40, 96)
weights = [driver.buffer(x).address for x in (rhs.packed, rhs.blocked_scales(0x7F))]


class Problem:
    def __init__(self, rows):
        self.rows = rows
        self.x = random.normal(size=(rows, 104)).astype(np.float16)
        self.address = driver.buffer(self.x).address
        self.out = driver.buffer(np.zeros((rows, 40), np.float32))
        self.settings = make_workspace(
            library.linear_workspace_size, driver, [rows, rows]
        )

    def run(self, offset=0, stride=104, **changes):
        lhs = [self.address + offset, self.rows, stride]
        words = [*lhs, *weights, self.out.address, self.rows]
        return call(library.linear, driver.path, words, **self.settings | changes)

    def check(self):
        result = self.run()
        assert result == (0, ""), result
        assert count_mismatches(self.out.read(), self.x[:, :96] @ rhs.values().T) == 0


problem = Problem(5)
print(*problem.run(offset=2))
print(*problem.run(stride=100))
print(*problem.run(workspace=None))
print(*problem.run(workspace_size=problem.settings["workspace_size"] - 1))
assert not problem.out.read().any()

# The sizes take different versions of the kernel, each with its own workspace.
for rows in (0, 1, 16, 17, 64, 65, 300):
    Problem(rows).check()
print("nothing was written, and valid calls work")
