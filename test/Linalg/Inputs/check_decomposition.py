"""Runs the functions of decompose.mlir on the CPU, against the NumPy reference."""

import sys
from pathlib import Path

import numpy as np
import nvfp4_reference as reference
from cpu import Program
from nvfp4_reference import Operand

program = Program(Path(sys.argv[1]).read_text())
rng = np.random.default_rng(0)


def buffers(*operands):
    """Scales are padded with NaN, which no result may depend on."""
    return [x for o in operands for x in (o.packed, o.blocked_scales(padding=0x7F))]


def garbage(shape, dtype):
    return np.full(shape, 99, dtype)


def check(actual, expected):
    assert reference.count_mismatches(actual, expected) == 0


for m, n, k in [(1, 1, 32), (130, 37, 96), (3, 5, 0), (0, 5, 32)]:
    a, b = Operand.random(rng, m, k), Operand.random(rng, n, k)
    result = garbage((m, n), np.float16)
    program.call("matmul", *buffers(a, b), result.copy(), result)
    check(result, reference.matmul(a, b))

a, b = rng.normal(size=(5, 96)).astype(np.float16), Operand.random(rng, 37, 96)
result = garbage((5, 37), np.float32)
program.call("wide_lhs", a, *buffers(b), result.copy(), result)
check(result, a @ b.values().T)

batches = [[Operand.random(rng, rows, 96) for rows in (7, 129, 129)] for _ in range(2)]
result = garbage((2, 7, 129), np.float32)
program.call(
    "batched_gated",
    *map(np.stack, zip(*(buffers(*b) for b in batches), strict=True)),
    result,
)
check(result, np.stack([reference.gated_matmul(*batch) for batch in batches]))

a, b, x, y = (Operand.random(rng, *s) for s in [(4, 64), (9, 64), (33, 32), (2, 32)])
c, z = garbage((4, 9), np.float32), garbage((33, 2), np.float32)
program.call("grouped", *buffers(a, b), c.copy(), *buffers(x, y), z.copy(), c, z)
check(c, reference.matmul(a, b))
check(z, reference.matmul(x, y))

# Every scale byte meets every value code.
rows, blocks = 131, 5
codes = np.tile(np.arange(16, dtype=np.uint8), (rows, blocks, 1))
codes = rng.permuted(codes, axis=2).reshape(rows, -1)
scales = np.arange(rows * blocks).astype(np.uint8).reshape(rows, blocks)
operand = Operand(codes[:, 0::2] | codes[:, 1::2] << 4, scales)
products = [operand.values().astype(dtype) for dtype in (np.float32, np.float16)]
expected = [codes, operand.packed, operand.blocked_scales(), *products]
outputs = [garbage(array.shape, array.dtype) for array in expected]
program.call("conversions", *operand, *outputs)
outputs[0] &= 0xF
for actual, wanted in zip(outputs, expected, strict=True):
    np.testing.assert_array_equal(actual, wanted)

for multiplier, divisor in np.float32([(1, 1), (0.37, 1), (3, 700), (1e-42, 1)]):
    g = multiplier / divisor
    x = reference.hard_to_quantize(rng, g)
    operand = reference.quantize(x, g)
    expected = [*operand, operand.blocked_scales(), np.float32(operand.values()) * g]
    outputs = [garbage(array.shape, array.dtype) for array in expected]
    program.call("round_trip", x, np.array(multiplier), np.array(divisor), *outputs)
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)
