# RUN: %pytest %s
"""Biases, activations, residuals and NVFP4 results."""

import ml_dtypes
import numpy as np
import nvfp4
import nvfp4_reference as reference
import pytest
from layer_reference import ACTIVATIONS, sigmoid

N, K = 80, 160


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(draw, assert_close, device, activation):
    (a, x), (b, y), bias = draw(9, K), draw(N, K), normal(N)
    options = {"activation": activation, "out_dtype": "float32", "device": device}
    expected = ACTIVATIONS[activation](reference.matmul(x, y) + bias)
    assert_close(nvfp4.matmul(a, b, bias=bias, **options), expected)


@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "silu"])
def test_activations_across_their_range(device, activation):
    bias = np.float32([*np.linspace(-20, 20, 2000), -3e38, -1e9, 1e9, 3e38, np.nan])
    a, b = (nvfp4.quantize(np.zeros((n, 32)), None) for n in (1, len(bias)))
    options = {"activation": activation, "out_dtype": "float32", "device": device}
    (result,) = nvfp4.matmul(a, b, bias=bias, **options)
    with np.errstate(invalid="ignore"):
        expected = ACTIVATIONS[activation](bias.astype(float))
    np.testing.assert_allclose(result, expected, rtol=1e-6, atol=3e-7)


def test_every_side_input(draw, assert_close, where):
    b, y = draw(N - 3, K, global_divisor=2)
    columns, bias = normal(N - 3) + 2, normal(2 * N - 6, dtype=ml_dtypes.bfloat16)[::2]
    sides = {"column_scale": columns, "bias": bias, "activation": "gelu"}
    for m in (0, 3, 130):
        (a, x), residual = draw(m, K), normal(N - 3, m, dtype=np.float16).T
        sums = reference.matmul(x, y) / 2 * columns + bias.astype(float)
        expected = (ACTIVATIONS["gelu"](sums) if m else sums) + residual
        assert_close(nvfp4.matmul(a, b, residual=residual, **sides, **where), expected)


def test_batches_may_share_a_side_input(draw_stack, assert_close, device):
    (a, xs), (b, ys) = draw_stack(2, 5, K), draw_stack(2, N, K)
    sides = {"column_scale": normal(N), "bias": normal(2, N)}
    residual = normal(2, 5, N)
    products = np.stack(list(map(reference.matmul, xs, ys)))
    expected = products * sides["column_scale"] + sides["bias"][:, None] + residual
    result = nvfp4.matmul(a, b, **sides, residual=residual, device=device)
    assert_close(result, expected)


def test_groups(draw, assert_close, where):
    shapes = [(3, N, K), (0, 8, 64), (140, 9, 48)]
    groups = [(draw(m, k), draw(n, k)) for m, n, k in shapes]
    biases = [normal(n) for _, n, _ in shapes]
    residuals = [normal(m, n, dtype=np.float16) for m, n, _ in shapes]
    pairs = [(a, b) for (a, _), (b, _) in groups]
    results = nvfp4.grouped_matmul(
        pairs, bias=biases, activation="relu", residual=residuals, **where
    )
    for i, ((_, x), (_, y)) in enumerate(groups):
        expected = np.maximum(reference.matmul(x, y) + biases[i], 0) + residuals[i]
        assert_close(results[i], expected)


def test_clamped_swiglu(draw, assert_close, where):
    (a, x), (b, y), (c, z) = draw(9, K, global_scale=3), draw(N, K), draw(N, K)
    biases = {"gate_bias": normal(N), "up_bias": normal(N, dtype=np.float16)[::-1]}
    g = 3 * reference.matmul(x, y) + biases["gate_bias"]
    u = 3 * reference.matmul(x, z) + biases["up_bias"]
    assert min(g.max(), u.max(), -u.min()) > 7
    g, u = np.minimum(g, 7), u.clip(-7, 7)
    result = nvfp4.gated_matmul(a, b, c, **biases, activation="clamped_swiglu", **where)
    assert_close(result, g * sigmoid(1.702 * g) * (u + 1))


def test_other_gates(draw, assert_close, device):
    (a, x), (b, y), (c, z) = draw(9, K), draw(N, K), draw(N, K)
    g, u = np.minimum(reference.matmul(x, y), 1), reference.matmul(x, z).clip(-1, 1)
    options = {"limit": 1, "device": device}
    result = nvfp4.gated_matmul(a, b, c, activation="gelu_tanh", **options)
    assert_close(result, ACTIVATIONS["gelu_tanh"](g) * u)
    options |= {"activation": "clamped_swiglu", "alpha": 0.5}
    assert_close(nvfp4.gated_matmul(a, b, c, **options), g * sigmoid(g / 2) * (u + 1))


def test_a_swiglu_block(draw, assert_close, assert_quantized, where):
    operands = [draw(rows, K)[0] for rows in (130, N, N)]
    hidden = nvfp4.gated_matmul(
        *operands, out_dtype="nvfp4", out_global_divisor=30, **where
    )
    unrounded = nvfp4.gated_matmul(*operands, out_dtype="float32", **where)
    assert_quantized(hidden, unrounded, global_divisor=30)
    down, y = draw(24, N)
    expected = nvfp4.dequantize(hidden) @ y.values().T
    assert_close(nvfp4.matmul(hidden, down, **where), expected)


def test_a_given_nvfp4_result(draw, assert_quantized, device):
    a, b, out = draw(5, K)[0], draw(N, K)[0], draw(5, N, global_scale=0.01)[0]
    assert nvfp4.matmul(a, b, out=out, device=device) is out
    unrounded = nvfp4.matmul(a, b, out_dtype="float32", device=device)
    assert_quantized(out, unrounded, global_scale=0.01)
    results = nvfp4.grouped_matmul([(a, b)] * 2, out_dtype="nvfp4", device=device)
    for result in results:
        assert_quantized(result, unrounded, global_scale="auto")
