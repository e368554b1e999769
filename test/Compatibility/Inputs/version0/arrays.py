"""A user's script. Its numbers are small enough for every result to be exact."""

from pathlib import Path

import numpy as np
import nvfp4
from numpy.testing import assert_allclose, assert_array_equal

NUMBERS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
rng = np.random.default_rng(0)


def draw(rows, global_scale=None):
    """A matrix with K = 64 and scales of 1/2 or 1, and the numbers in it."""
    codes = rng.integers(0, 16, (rows, 64), np.uint8)
    exponents = rng.integers(6, 8, (rows, 4), np.uint8)
    numbers = np.concatenate([NUMBERS, -NUMBERS])[codes]
    numbers *= np.repeat(2.0 ** (exponents - 7.0), 16, 1) * (global_scale or 1)
    values = codes[:, ::2] | codes[:, 1::2] << 4
    return nvfp4.QuantizedTensor(values, exponents << 3, global_scale), numbers


(a, x), (b, w), (u, v) = draw(5), draw(16), draw(16, 0.25)
assert (a.shape, a.values.shape, a.scales.shape) == ((5, 64), (5, 32), (1, 1, 32, 4, 4))
assert (a.global_scale, u.global_scale) == (None, 0.25)
assert_array_equal(nvfp4.dequantize(u), v)
assert nvfp4.dequantize(u, out_dtype="float16").dtype == np.float16

blocks = np.tile(NUMBERS, (3, 8))
assert_array_equal(nvfp4.dequantize(nvfp4.quantize(blocks, global_scale=None)), blocks)
assert_allclose(nvfp4.quantize(blocks).global_scale, 6 / 2688, 1e-6)

assert_array_equal(nvfp4.matmul(a, b, device="sim"), np.float16(x @ w.T), strict=True)

out = np.empty((5, 16), np.float32)
schedule = '#nvfp4.schedule<target = "sm_103a", tile = [128, 64, 256]>'
options = {"device": "sim", "target": "sm_103a", "schedule": schedule}
assert nvfp4.matmul(lhs=a, rhs=u, out=out, **options) is out
assert_array_equal(out, x @ v.T)

options = {"out_dtype": np.float32, "device": "sim"}
gate = x @ w.T
silu = gate * (1 + np.tanh(gate / 2)) / 2
assert_allclose(nvfp4.gated_matmul(a, b, u, **options), silu * (x @ v.T), 1e-5, 1e-4)

first, second = nvfp4.grouped_matmul([(a, b), (b, a)], **options)
assert_array_equal(first, gate)
assert_array_equal(second, gate.T)

assert_array_equal(nvfp4.matmul(np.float16(x), b, target="sm_90a", **options), gate)

source = (Path(__file__).parent / "c" / "linear.mlir").read_text()
program = nvfp4.compile(source, device="sim", target="sm_90a")
assert isinstance(program, nvfp4.Program) and list(program) == ["linear"]
assert isinstance(program.linear, nvfp4.Function)
program["linear"](a.values, a.scales, b.values, b.scales, out)
assert_array_equal(out, gate)

for error, call in [
    (TypeError, lambda: nvfp4.matmul(a, w)),
    (ValueError, lambda: nvfp4.matmul(a, b, out=out.T)),
    (ValueError, lambda: nvfp4.compile("nonsense", device="sim")),
]:
    np.testing.assert_raises(error, call)
