# RUN: %pytest %s
"""The ragged products."""

import ml_dtypes
import numpy as np
import nvfp4
import pytest
from layer_reference import ACTIVATIONS, offsets_of, pad_experts, ragged_matmul

N, K = 48, 80
COUNTS = [0, 1, 129, 0, 3]
E, M, OFFSETS = len(COUNTS), sum(COUNTS), offsets_of(COUNTS)


def per_row(numbers):
    return np.repeat(numbers, COUNTS, axis=0).reshape(M, -1)


def test_rows_of_no_expert_are_not_written(draw, draw_stack, assert_close, where):
    (a, x), (w, ys) = draw(M + 4, K), draw_stack(E, N, K)
    out = np.full((M + 4, N), 7, np.float16)
    assert nvfp4.ragged_matmul(a, w, OFFSETS, out=out, **where) is out
    assert_close(out[:M], ragged_matmul(x, ys, COUNTS))
    assert (out[M:] == 7).all()


def test_bad_offsets_are_clamped(draw, draw_stack, assert_close, where):
    (a, x), (w, ys) = draw(M, K), draw_stack(E, N, K)
    offsets = np.array([-5, 9, 2, 100, 2**31 - 1, 0], np.int32)
    expected = ragged_matmul(x, ys, [9, 0, 91, M - 100, 0])
    assert_close(nvfp4.ragged_matmul(a, w, offsets, **where), expected)


@pytest.mark.parametrize(
    ("starts", "rows"),
    [
        pytest.param([0, 0, 128, 384, 384, 512], 1024, id="vLLM"),
        pytest.param([0, 0, 128, 384, 384], M + 128 * E, id="PyTorch"),
        pytest.param([0, 0, 128, 384, 512], 640, id="FlashInfer"),
    ],
)
def test_scales_padded_for_each_expert(
    draw, draw_stack, assert_close, where, starts, rows
):
    x, (w, ys) = draw(M, K)[1], draw_stack(E, N, K)
    a = nvfp4.QuantizedTensor(
        x.packed,
        pad_experts(x.scales, COUNTS, starts, rows),
        scale_layout="128x4",
        scale_offsets=np.array(starts, np.int32),
    )
    w = nvfp4.QuantizedTensor(w.values, w.scales.reshape(E, -1), scale_layout="128x4")
    result = nvfp4.ragged_matmul(a, w, OFFSETS, **where)
    assert_close(result, ragged_matmul(x, ys, COUNTS))


def test_each_expert_has_its_own_numbers(draw, draw_stack, assert_close, where):
    rng = np.random.default_rng(0)
    mine, gates, ups = rng.uniform(0.5, 2, (E, 3)).astype(np.float32).T
    a, x = draw(M, K, global_scale=mine)
    b, ys = draw_stack(E, N, K, global_scale=gates)
    c, zs = draw_stack(E, N, K, global_divisor=ups)
    bias, shared = rng.normal(size=(E, N)).astype("f2"), rng.normal(size=N).astype("f4")
    g = ragged_matmul(x, ys, COUNTS) * per_row(mine * gates) + per_row(bias)
    u = ragged_matmul(x, zs, COUNTS) * per_row(mine / ups) + shared
    result = nvfp4.ragged_gated_matmul(
        a, b, c, OFFSETS, gate_bias=bias, up_bias=shared, **where
    )
    assert_close(result, ACTIVATIONS["silu"](g) * u)


def test_an_nvfp4_result_feeds_the_next_experts(draw, draw_stack, assert_close, where):
    scales = np.geomspace(0.01, 0.3, E, dtype=np.float32)
    operands = draw(M, K)[0], draw_stack(E, N, K)[0], draw_stack(E, N, K)[0], OFFSETS
    hidden = nvfp4.ragged_gated_matmul(
        *operands, out_dtype="nvfp4", out_global_scale=scales, **where
    )
    unrounded = nvfp4.ragged_gated_matmul(*operands, out_dtype="float32", **where)
    down, ys = draw_stack(E, 7, N)
    expected = [
        nvfp4.dequantize(nvfp4.quantize(rows, scale)) @ y.values().T
        for rows, scale, y in zip(
            np.split(unrounded, OFFSETS[1:-1]), scales, ys, strict=True
        )
    ]
    result = nvfp4.ragged_matmul(hidden, down, OFFSETS, **where)
    assert_close(result, np.concatenate(expected))


def test_a_16_bit_lhs(draw, draw_stack, assert_close):
    x, (w, ys) = draw(M, K)[1], draw_stack(E, N, K, global_scale=0.5)
    lhs = x.values().astype(ml_dtypes.bfloat16)
    result = nvfp4.ragged_matmul(
        lhs, w, OFFSETS, activation="squared_relu", residual=lhs[:, :N], target="sm_90a"
    )
    assert result.dtype == lhs.dtype
    squares = ACTIVATIONS["squared_relu"](ragged_matmul(x, ys, COUNTS) / 2)
    assert_close(result, squares + x.values()[:, :N])
