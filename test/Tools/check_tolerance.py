# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%S/Inputs %python %s
"""The tolerance of --check follows the size of each result, and the length of K."""

import numpy as np
from checking import NEGATE, fails, function, passes, scale_by

HOPPER = "--target=sm_90a"
UNSPLIT = (
    ' {{schedule = #nvfp4.schedule<target = "sm_90a", split_k = 1, stream_k = false>}}'
)
rng = np.random.default_rng(0)


def weights(k, rows=16, outer=""):
    return {"b": f"{outer}{rows}x{k // 2}xi8", "s": f"{outer}{rows}x{k // 16}xf8E4M3FN"}


def tiny_results():
    op = "nvfp4.matmul lhs({b_s}) rhs({b_s}) multiplier({g}) outs({c})"
    for element, scale in (
        ("f32", 1e-12),
        ("f32", 1e-41),
        ("bf16", 1e-30),
        ("f16", 1e-8),
    ):
        types = {"g": "f32", "c": f"16x16x{element}"} | weights(64)
        inputs = {0: np.float32(scale)}
        right = function(types, op)
        passes(right, inputs=inputs)
        fails(right, function(types, op + NEGATE), inputs=inputs)


def tiny_results_of_other_ops():
    types = {"g": "f32", "h": "f32", "c": "16x16xf32", "x": "16x64xf32"} | weights(64)
    types |= {"q": "16x8xi8", "t": "16x1xf8E4M3FN"}
    inputs = {0: np.float32(1e-12), 1: np.float32(1.2e-12)}
    scaled = "lhs({b_s}) multiplier({g})"
    for op in (
        "nvfp4.dequantize ins({b_s}) multiplier({g}) outs({x})",
        "nvfp4.gated_matmul " + scaled + " gate({b_s}) up({b_s}) outs({c})",
        "nvfp4.matmul " + scaled + " rhs({b_s}) outs({c}) " + NEGATE,
        "nvfp4.matmul " + scaled + " rhs({b_s}) outs({q_t}) multiplier({h})",
    ):
        right = function(types, op)
        passes(right, inputs=inputs)
        fails(right, function(types, op.replace("{g}", "{h}")), inputs=inputs)


def a_tiny_row_beside_large_ones():
    types = {"x": "8x256xbf16", "y": "8x256xbf16", "c": "8x16xf32"} | weights(256)
    x = rng.normal(size=(8, 256)).astype(np.float32)
    x[3] *= 1e-15
    y = x.copy()
    y[3, 32:48] = 0
    inputs = {
        i: (z.view(np.uint32) >> 16).astype(np.uint16) for i, z in enumerate([x, y])
    }
    for op in (
        "nvfp4.matmul lhs({x}) rhs({b_s}) outs({c})",
        "nvfp4.gated_matmul lhs({x}) gate({b_s}) up({b_s}) outs({c})",
    ):
        right = function(types, op)
        passes(right, HOPPER, inputs=inputs)
        wrong = function(types, op.replace("{x}", "{y}"))
        fails(right, wrong, HOPPER, inputs=inputs, saying="the first, at [3, ")


def a_tiny_batch_beside_a_large_one():
    types = {"g": "2xf32", "h": "2xf32", "c": "2x16x16xf32"} | weights(64, outer="2x")
    inputs = {0: np.float32([1e9, 1e-20]), 1: np.float32([1e9, 1.001e-20])}
    op = "nvfp4.matmul lhs({b_s}) rhs({b_s}) multiplier({g}) outs({c})"
    wrong = function(types, op.replace("{g}", "{h}"))
    fails(function(types, op), wrong, inputs=inputs, saying="the first, at [1, ")


def a_long_k():
    k = 1 << 16
    types = {"x": f"2x{k}xf16", "y": f"2x{k}xf16", "c": "2x8xf32"} | weights(k, 8)
    op = "nvfp4.matmul lhs({x}) rhs({b_s}) outs({c})" + UNSPLIT
    right = function(types, op)
    x = rng.uniform(-1, 1, (2, k)).astype(np.float16)
    y = x.copy()
    y[:, -16:] = 0
    passes(right, inputs={0: x})
    fails(right, function(types, op.replace("{x}", "{y}")), inputs={0: x, 1: y})
    # The losses of terms that have one sign do not cancel.
    passes(
        right, inputs={0: abs(x), 3: rng.integers(0, 256, (8, k // 2), np.uint8) & 0x77}
    )


def an_ordinary_k_stays_tight():
    types = {"a": "16x4096xi8", "c": "16x16xf32"} | weights(8192)
    op = "nvfp4.matmul lhs({a_s}) rhs({b_s}) outs({c})"
    fails(function(types, op), function(types, op + scale_by(1.00003)))


tiny_results()
tiny_results_of_other_ops()
a_tiny_row_beside_large_ones()
a_tiny_batch_beside_a_large_one()
a_long_k()
an_ordinary_k_stays_tight()
