"""Calls the functions of repack.mlir: LIBRARY DRIVER TARGET"""

import ctypes
import sys

import numpy as np
from compiled_library import call, make_workspace
from cuda_driver import Driver
from nvfp4_reference import Operand, count_mismatches, matmul

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
random = np.random.default_rng(0)
N = 20
ARGUMENT_ERROR, WORKSPACE_ERROR = 1, 2


class Problem:
    """The rows of both operands start `offset` bytes into ones of `pitch`."""

    def __init__(self, name, m, k, pitch, offset=0):
        self.name, self.words, sizes = name, [], []
        self.operands = [Operand.random(random, rows, k) for rows in (m, N)]
        for operand in self.operands:
            rows, scales = len(operand.packed), operand.blocked_scales(0x7F)
            wide = np.full((rows, pitch), 0x77, np.uint8)
            wide[:, offset : offset + k // 2] = operand.packed
            shape, strides = (
                ([rows], []) if name == "padded" else ([rows, k // 2], [pitch])
            )
            self.words += [driver.buffer(wide).address + offset, *shape, *strides]
            self.words += [driver.buffer(scales).address, *scales.shape[:2]]
            sizes += [*shape, *scales.shape[:2]]
        self.out = driver.buffer(np.zeros((m, N), np.float32))
        self.words += [self.out.address, m, N]
        measure = library[f"{name}_workspace_size"]
        self.settings = make_workspace(measure, driver, [*sizes, m, N])
        self.workspace_size = self.settings["workspace_size"]

    def run(self, workspace_size):
        settings = self.settings | {"workspace_size": workspace_size}
        return call(library[self.name], driver.path, self.words, **settings)

    def check(self, workspace_size):
        result = self.run(workspace_size)
        assert result == (0, ""), result
        assert count_mismatches(self.out.read(), matmul(*self.operands)) == 0

    def expect_error(self, workspace_size, status, text):
        result = self.run(workspace_size)
        assert result[0] == status and text in result[1], result
        assert not self.out.read().any()


# K = 128 needs what the target's own kernels need, and so does a padded 112.
least = Problem("any_pitch", 8, 128, pitch=64).workspace_size
assert least == 0 or sys.argv[3] == "sm_90a"
problem = Problem("padded", 8, 112, pitch=64)
assert problem.workspace_size == least
problem.check(least)

# A dynamic pitch is given room for the copies, and uses it only if it must.
for pitch, offset in [(56, 0), (64, 8), (59, 3)]:
    problem = Problem("any_pitch", 8, 112, pitch, offset)
    assert problem.workspace_size == least + 8 * 64 + N * 64
    problem.expect_error(least, WORKSPACE_ERROR, "expected the workspace to have")
    problem.check(problem.workspace_size)
Problem("any_pitch", 8, 112, pitch=80, offset=16).check(least)

# A single row has no pitch.
problem = Problem("any_pitch", 1, 112, pitch=56)
problem.check(problem.workspace_size - 256)

for problem in (
    Problem("padded", 8, 112, pitch=64, offset=8),
    Problem("any_pitch", 8, 128, pitch=80, offset=8),
):
    problem.expect_error(least, ARGUMENT_ERROR, "lhs values to have an address aligned")
