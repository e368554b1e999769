"""Drives the functions of launch.mlir: LIBRARY DRIVER"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from compiled_library import call
from cuda_driver import Driver

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])


def reports(*sizes):
    """For each problem: its place, and the launch's problems and CTAs."""
    buffers = [driver.buffer(np.full(max(size, 4), -1, np.int32)) for size in sizes]
    words = [w for b, s in zip(buffers, sizes, strict=True) for w in (b.address, s)]
    result = call(library.five, driver.path, words)
    assert result == (0, ""), result
    seen = [buffer.read()[:4].tolist() for buffer in buffers]
    assert [report[3] for report in seen] == [size or -1 for size in sizes]
    return [report[:3] if report[0] >= 0 else None for report in seen]


def problems_are_dropped_sorted_and_split():
    # The first launch has 1 + 3 + 2 tiles, and the second reaches the limit.
    assert reports(4, 0, 17, 9, 999) == [
        [2, 3, 12], None, [0, 3, 12], [1, 3, 12], [0, 1, 20],
    ]  # fmt: skip
    assert reports(0, 0, 0, 0, 0) == [None] * 5


def each_context_gets_its_own_kernel():
    def in_new_context(_):
        context = ctypes.c_void_p()
        driver.call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
        problems_are_dropped_sorted_and_split()
        driver.call("cuCtxDestroy_v2", context)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(in_new_context, range(12)))


def temporaries_come_from_the_workspace():
    measure = library.temporaries_workspace_size
    measure.restype = ctypes.c_size_t
    assert measure(ctypes.c_int64(65)) == 1024
    assert measure(ctypes.c_int64(2**62)) == 2**64 - 1

    space = driver.buffer(np.zeros(512, np.int32))

    def attempt(address, size):
        settings = {"workspace": address, "workspace_size": size}
        return call(library.temporaries, driver.path, [65], **settings)

    too_small = "expected the workspace to have at least {} bytes, but got {}"
    assert attempt(space.address, 1023) == (2, too_small.format(1024, 1023))
    assert attempt(None, 1024) == (2, too_small.format(512, 0))
    assert "aligned to 256 bytes" in attempt(space.address + 128, 1024)[1]
    assert not space.read().any()
    assert attempt(space.address, 1024) == (0, "")
    assert space.read()[[3, 128 + 3]].tolist() == [65, 65]


problems_are_dropped_sorted_and_split()
each_context_gets_its_own_kernel()
temporaries_come_from_the_workspace()
