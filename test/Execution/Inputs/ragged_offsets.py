"""Calls ragged matmuls with chosen offsets, good and bad: LIBRARY DRIVER [large]

Every buffer has its exact size, so the simulator reports any stray access.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64

import numpy as np
from compiled_library import call, make_workspace
from cuda_driver import Driver
from nvfp4_reference import Operand, block_scales, count_mismatches, matmul

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
random = np.random.default_rng(0)
N, K, NAN, UNTOUCHED = 24, 96, 0x7F, -12345
LOWEST, HIGHEST = -(2**31), 2**31 - 1


def upload(array):
    """The parameters of a memref whose first size is dynamic."""
    return [driver.buffer(array).address, len(array)]


def spread(matrices, stride):
    """The parameters of weights that lie `stride` bytes apart."""
    address = c_uint64()
    size = (len(matrices) - 1) * stride + matrices[0].nbytes
    driver.call("cuMemAlloc_v2", byref(address), c_size_t(size))
    for number, matrix in enumerate(matrices):
        place = c_uint64(address.value + number * stride)
        driver.call("cuMemcpyHtoD_v2", place, matrix.ctypes, c_size_t(matrix.nbytes))
    return [address.value, len(matrices), stride]


class Problem:
    def __init__(self, rows, offsets, scale_offsets=None, scale_rows=0, stride=None):
        lhs = Operand.random(random, rows, K)
        experts = [Operand.random(random, N, K) for _ in offsets[1:]]
        safe = np.maximum.accumulate(np.clip(offsets, 0, rows))
        stored = lhs.scales
        if scale_offsets is not None:
            stored = np.full((scale_rows, K // 16), NAN, np.uint8)

        self.want = np.full((rows, N), UNTOUCHED, np.float64)
        for expert, weights in enumerate(experts):
            own = slice(safe[expert], safe[expert + 1])
            scales = lhs.scales[own]
            if scale_offsets is not None:
                places = scale_offsets[expert] + np.arange(len(scales))
                inside = (places >= 0) & (places < scale_rows)
                stored[places[inside]] = scales[inside]
                scales = scales * inside[:, None]
            self.want[own] = matmul(Operand(lhs.packed[own], scales), weights)

        self.name = "whole" if scale_offsets is None else "by_expert"
        self.out = driver.buffer(np.full((rows, N), UNTOUCHED, np.float32))
        self.operands = {
            "lhs": upload(lhs.packed),
            "lhs_scales": upload(block_scales(stored, NAN)),
            "rhs": spread([w.packed for w in experts], stride or N * K // 2),
            "rhs_scales": upload(np.stack([w.blocked_scales(NAN) for w in experts])),
            "offsets": upload(np.int32(offsets)),
        }
        if scale_offsets is not None:
            self.operands["scale_offsets"] = upload(np.int32(scale_offsets))
        self.operands["out"] = [self.out.address, rows]

    def attempt(self, **changes):
        operands = (self.operands | changes).values()
        sizes = [words[1] for words in operands]
        measure = library[f"{self.name}_workspace_size"]
        settings = make_workspace(measure, driver, sizes)
        words = [word for words in operands for word in words]
        return call(library[self.name], driver.path, words, **settings)

    def check(self):
        assert self.attempt() == (0, "")
        got, is_live = self.out.read(), self.want != UNTOUCHED
        assert (got[~is_live] == UNTOUCHED).all()
        assert count_mismatches(got[is_live], self.want[is_live]) == 0


def no_tokens():
    Problem(0, [0, 0, 0, 0]).check()
    Problem(5, [0, 0, 0, 0]).check()
    Problem(0, [0, 0, 0, 0], [0, 0, 0]).check()


def scale_layouts():
    offsets = [0, 0, 1, 130, 130, 133]
    Problem(140, offsets).check()
    vllm, flashinfer = [0, 0, 128, 384, 384], [0, 0, 128, 384, 512]
    for starts in (vllm, flashinfer, [0, 7, 301, 0, 126]):
        Problem(140, offsets, starts, 640).check()


def numbers_of_experts():
    for experts in (1, 3, 60, 257, 1024, 1500):
        cuts = np.sort(random.integers(41, size=experts - 1))
        Problem(40, [0, *cuts, 40]).check()
    Problem(1, [0] * 1024 + [1]).check()


def bad_offsets():
    for offsets in (
        [3, 100, 20, 140],
        [150, 100, 50, 0],
        [-5, -1, 10, 4000],
        [LOWEST, 7, HIGHEST, LOWEST],
        [HIGHEST] * 4,
        # The largest offset so far reaches far into other threads' experts.
        [0, 90, *random.integers(-50, 100, size=700), 150],
        random.integers(LOWEST, HIGHEST, size=300),
    ):
        Problem(150, offsets).check()


def bad_scale_offsets():
    offsets = [0, 20, 160, 170]
    for starts in ([-10, 200, 256], [LOWEST, HIGHEST, HIGHEST - 3]):
        Problem(170, offsets, starts, 256).check()
    Problem(170, offsets, [0, 0, 0], 0).check()


def bad_operands():
    problem = Problem(9, [0, 2, 2, 9], [0, 128, 128], 256)
    address = problem.operands["offsets"][0]
    print(*problem.attempt(offsets=[address, 3]))
    print(*problem.attempt(scale_offsets=[address, 4]))
    print(*problem.attempt(offsets=[address + 2, 4]))
    assert (problem.out.read() == UNTOUCHED).all()


def too_many_tiles():
    """Each of these rows could be a tile. The call fails before it reads any."""
    problem, many = Problem(1, [0, 1]), 2**28
    sizes = [many, many // 128, many, many, many + 1, many]
    words = []
    for (_, _, *stride), size in zip(problem.operands.values(), sizes, strict=True):
        words += [(len(words) + 1) << 40, size, *stride]
    print(*call(library["whole"], driver.path, words))


if sys.argv[3:] == ["large"]:
    Problem(2, [0, 1, 1, 2], stride=2**30 + 2**20).check()
else:
    bad_operands()
    too_many_tiles()
    no_tokens()
    scale_layouts()
    numbers_of_experts()
    bad_offsets()
    bad_scale_offsets()
print("every routing gave the right rows")
