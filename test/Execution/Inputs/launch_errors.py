"""Calls `linear` with one bad parameter at a time: LIBRARY DRIVER"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from compiled_library import call, make_workspace
from cuda_driver import Driver
from nvfp4_reference import Operand, count_mismatches, matmul

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
linear = library.linear
random = np.random.default_rng(0)
lhs, rhs = Operand.random(random, 130, 96), Operand.random(random, 8, 96)
out = driver.buffer(np.zeros((130, 8), np.float16))


def upload(array):
    """Leaves room for the array to be moved or spread out."""
    return driver.buffer(np.concatenate([array, array])).address


good = {}
for name, operand in (("a", lhs), ("b", rhs)):
    scales = operand.blocked_scales(0x7F)
    good |= {
        name: upload(operand.packed),
        f"{name}_rows": operand.packed.shape[0],
        f"{name}_bytes": 48,
        f"{name}_stride": 48,
        f"{name}_step": 1,
        f"s{name}": upload(scales),
        f"s{name}_rows": scales.shape[0],
        f"s{name}_atoms": scales.shape[1],
    }
good |= {"c": out.address, "c_rows": 130, "c_columns": 8, "c_stride": 8}
sizes = [
    good[name] for name in good if name.endswith(("rows", "bytes", "atoms", "columns"))
]
settings = make_workspace(library.linear_workspace_size, driver, sizes)


def attempt(path=driver.path, **changes):
    return call(linear, path, (good | changes).values(), **settings)


print(*attempt(a_bytes=12, b_bytes=12))
print(*attempt(b_bytes=32))
print(*attempt(sa_rows=1))
print(*attempt(sb_atoms=1))
print(*attempt(c_columns=9))
print(*attempt(a_rows=-1))
print(*attempt(b_rows=2**31))
print(*attempt(a=good["a"] + 1))
print(*attempt(sb=good["sb"] + 8))
print(*attempt(c=good["c"] + 1))
print(*attempt(c=0))
print(*attempt(a_stride=56))
print(*attempt(a_stride=-48))
print(*attempt(b_step=2))
print(*attempt(c_stride=7))
print(*attempt("no-such-driver.so"))
print(*attempt("libm.so.6"))
with ThreadPoolExecutor(1) as thread_without_context:
    print(*thread_without_context.submit(attempt).result())
assert linear(None, *map(ctypes.c_int64, good.values())) == 1
assert not out.read().any()

# Neither an empty operand nor the stride of a single row is held to any rule.
assert attempt(a=0, sa=0, c=0, a_rows=0, sa_rows=0, c_rows=0) == (0, "")
assert attempt(a_rows=1, sa_rows=1, c_rows=1, a_stride=-5, c_stride=0) == (0, "")
assert count_mismatches(out.read()[:1], matmul(lhs, rhs)[:1]) == 0
assert attempt() == (0, "")
assert count_mismatches(out.read(), matmul(lhs, rhs)) == 0
print("nothing was written, and valid calls work")
