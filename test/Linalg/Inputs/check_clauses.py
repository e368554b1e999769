"""Runs the functions of decompose-clauses.mlir on the CPU, against NumPy."""

import sys
from pathlib import Path

import numpy as np
import nvfp4_reference as reference
from cpu import Program
from nvfp4_reference import Operand

program = Program(Path(sys.argv[1]).read_text())
rng = np.random.default_rng(0)
K, OLD = 64, 99


def stack(count, rows):
    """Returns some random operands, and their values and row-major scales."""
    operands = [Operand.random(rng, rows, K) for _ in range(max(count, 1))]
    parts = zip(*operands, strict=True)
    return operands[:count], [np.stack(part)[:count] for part in parts]


def floats(*shape):
    return np.array(rng.uniform(0.3, 0.9, shape), np.float32)


def check(actual, expected):
    assert reference.count_mismatches(actual, expected) == 0


def route(offsets, rows):
    safe = np.maximum.accumulate(np.clip(offsets, 0, rows))
    return [slice(*safe[e : e + 2]) for e in range(len(offsets) - 1)]


(a, aa), (g, gg), (u, uu) = (stack(2, rows) for rows in (5, 7, 7))
ka, kg, ku, x = floats(), floats(2), floats(2), floats(7, 5)
bias, result = floats(2, 7).astype(np.float16), floats(2, 5, 7)
program.call("epilogue", *aa, *gg, *uu, ka, kg, ku, bias, x, result.copy(), result)
for b in range(2):
    gate, up = (reference.matmul(a[b], w[b]) / ka for w in (g, u))
    check(result[b], gate * kg[b] * x.T + bias[b] - up / ku[b])

M = 135
a = Operand.random(rng, M, K)
lhs = (a.packed, a.blocked_scales(padding=0x7F))


def check_quantized(name, inputs, parts):
    """`parts` lists rows, their weights and their global scale."""
    want = Operand(np.full((M, 16), OLD, np.uint8), np.full((M, 2), OLD, np.uint8))
    outputs = want.packed.copy(), want.blocked_scales(padding=OLD)
    program.call(name, *lhs, *inputs, *outputs)
    for rows, weights, scale in parts:
        sums = reference.matmul(a, weights).astype(np.float32)
        for whole, part in zip(want, reference.quantize(sums, scale), strict=True):
            whole[rows] = part[rows]
    np.testing.assert_array_equal(outputs[0], want.packed)
    np.testing.assert_array_equal(outputs[1], want.blocked_scales())


w, k = Operand.random(rng, 32, K), floats()
check_quantized("quantized", (w.packed, w.blocked_scales(), k), [(slice(M), w, k)])

for offsets in ([0, 0, 1, 131, 135], [3, 9, 5, 20], [-4, 7, 999, 2], [5]):
    offsets = np.array(offsets, np.int32)
    experts = route(offsets, M)
    count = len(experts)
    (w, ww), k, bias, r = stack(count, 32), floats(count), floats(count, 32), floats(M)
    check_quantized(
        "ragged_quantized", (*ww, offsets, k), zip(experts, w, k, strict=True)
    )

    # Each expert's scales start at a multiple of 256 rows, last expert first.
    starts = 256 * np.arange(count, dtype=np.int32)[::-1].copy()
    scales = np.full((256 * count + 128, K // 16), 0x7F, np.uint8)
    old = np.full((M, 32), OLD, np.float32)
    want, result = old.astype(np.float64), np.zeros_like(old)
    for e, rows in enumerate(experts):
        scales[starts[e] :][: rows.stop - rows.start] = a.scales[rows]
        want[rows] = (reference.matmul(a, w[e]) * k[e] * r[:, None] + bias[e])[rows]
    blocked = reference.block_scales(scales)
    program.call(
        "ragged", a.packed, blocked, *ww, offsets, starts, k, bias, r, old, result
    )
    check(result, want)
