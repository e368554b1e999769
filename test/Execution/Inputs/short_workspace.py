"""Calls Hopper/short-workspace.mlir with too little room: LIBRARY DRIVER"""

import ctypes
import sys

import numpy as np
from compiled_library import call
from cuda_driver import Driver
from nvfp4_reference import Operand, count_mismatches

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
random = np.random.default_rng(0)
x = random.normal(size=(8, 1024)).astype(np.float16)
w = Operand.random(random, 200, 1024)
inputs = [driver.buffer(a).address for a in (x, w.packed, w.blocked_scales(0x7F))]
GARBAGE = 0xFF

library.layers_workspace_size.restype = ctypes.c_size_t
full = library.layers_workspace_size()
print("layers needs", full)


def run(function, size, *more):
    workspace = driver.buffer(np.full(size, GARBAGE, np.uint8))
    outputs = [driver.buffer(np.zeros((8, 200), np.float32)) for _ in range(2)]
    words = [*inputs, *(output.address for output in outputs), *more]
    status, message = call(
        function, driver.path, words, workspace=workspace.address, workspace_size=size
    )
    driver.call("cuCtxSynchronize")
    if status:
        print(status, message)
        return
    for output in outputs:
        assert count_mismatches(output.read(), x @ w.values().T) == 0
    print(f"{size}: right")


for size in (full, full - 1):
    run(library.layers, size)

stream = ctypes.c_void_p()
driver.call("cuStreamCreate", ctypes.byref(stream), 0)
for size in (58368, full):
    run(library.two_streams, size, stream.value)
