# RUN: %pytest %s
"""`quantize`, `dequantize` and the layouts of scales."""

import pickle

import ml_dtypes
import numpy as np
import nvfp4
import nvfp4_reference as reference
import pytest


def nearest(values, table):
    """The codes of the closest entries of an ascending table, with ties to even."""
    distances = np.abs(values[..., None].astype(np.float64) - table)
    is_closest = distances == distances.min(axis=-1, keepdims=True)
    return np.argmax(is_closest * (2 - np.arange(len(table)) % 2), axis=-1)


@pytest.mark.parametrize("global_scale", ["auto", None, 1e-4])
def test_recipe(global_scale):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(130, 80)) * rng.lognormal(0, 2, (130, 1))).astype("f4")
    quantized = nvfp4.quantize(x, global_scale)
    g = np.abs(x).max() / 2688 if global_scale == "auto" else global_scale
    assert quantized.global_scale == g

    g, blocks = np.float32(g or 1), np.abs(x).reshape(130, 5, 16)
    scales = nearest(blocks.max(axis=-1) / (6 * g), reference.E4M3[:0x7F])
    steps = reference.E4M3[scales].astype("f4")[..., None] * g
    codes = nearest(blocks / np.where(steps, steps, np.inf), reference.E2M1[:8])
    codes = codes.reshape(x.shape) + 8 * (
        (x < 0) & (steps.repeat(16) > 0).reshape(x.shape)
    )
    assert (quantized.values == codes[:, ::2] + 16 * codes[:, 1::2]).all()
    assert (quantized.scales.view("u1") == reference.block_scales(scales)).all()


def test_ties_go_to_even():
    x = np.array([[0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6] * 2], np.float16)
    rounded = nvfp4.dequantize(nvfp4.quantize(-x, None))
    assert rounded.tolist() == [[0, -1, -1, -2, -2, -4, -4, -6] * 2]


@pytest.mark.parametrize("shape", [(3, 32), (0, 32), (3, 0), (2, 3, 16)])
def test_zeros(shape):
    result = nvfp4.dequantize(nvfp4.quantize(np.zeros(shape, ml_dtypes.bfloat16)))
    assert result.shape == shape
    assert not result.any()


def test_dequantize_ignores_padding(draw):
    quantized, operand = draw(130, 80, global_scale=0.5)
    assert (nvfp4.dequantize(quantized) == operand.values() / 2).all()
    assert nvfp4.dequantize(quantized, "bfloat16").dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("dtype", "shape", "options"),
    [
        (ml_dtypes.bfloat16, (130, 80), {}),
        (np.float16, (3, 64), {"global_divisor": 700.3}),
        (np.float64, (2, 5, 48), {"global_scale": np.array([1e-3, 0.3], "f2")}),
    ],
)
def test_the_kernels_give_the_same_bytes(where, dtype, shape, options):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=shape) * rng.lognormal(0, 2, (*shape[:-1], 1))).astype(dtype)
    x[..., 0, :16] = 0
    actual, expected = (
        nvfp4.quantize(x, **options, **where),
        nvfp4.quantize(x, **options),
    )
    assert actual.values.tobytes() == expected.values.tobytes()
    assert actual.scales.tobytes() == expected.scales.tobytes()
    out_dtype = "float32" if dtype == np.float64 else dtype
    decoded = nvfp4.dequantize(actual, out_dtype, **where)
    assert decoded.tobytes() == nvfp4.dequantize(expected, out_dtype).tobytes()


def test_a_global_scale_for_each_batch():
    x, scales = np.random.default_rng(0).normal(size=(2, 3, 32)), np.array([0.01, 0.3])
    apart = [nvfp4.dequantize(nvfp4.quantize(*a)) for a in zip(x, scales, strict=True)]
    assert (nvfp4.dequantize(nvfp4.quantize(x, scales[:, None])) == apart).all()
    with pytest.raises(ValueError, match="global_scale to hold one number, but got 2"):
        nvfp4.quantize(x[0], scales)


@pytest.mark.parametrize("shape", [(-1,), (256, 8), (64, 32), (2, 2, 32, 4, 4)])
def test_swizzled_buffers(draw, shape):
    quantized, operand = draw(130, 80)
    buffer = quantized.scales.reshape(shape)
    named = nvfp4.QuantizedTensor(quantized.values, buffer, scale_layout="128x4")
    assert np.shares_memory(named.scales, buffer)
    assert (nvfp4.dequantize(named) == operand.values()).all()


def test_small_tiles(draw):
    quantized, operand = draw(13, 80)
    buffer, (r, c) = np.full(16 * 8, 0x7F, np.uint8), np.ogrid[:13, :5]
    buffer[(r // 8 * 2 + c // 4) * 32 + r % 8 * 4 + c % 4] = operand.scales
    named = nvfp4.QuantizedTensor(quantized.values, buffer, scale_layout="8x4")
    assert (nvfp4.dequantize(named) == operand.values()).all()


def test_pickling(draw):
    quantized, operand = draw(3, 32, global_scale=2)
    restored = pickle.loads(pickle.dumps(quantized))
    assert (nvfp4.dequantize(restored) == 2 * operand.values()).all()
    restored = pickle.loads(pickle.dumps(draw(3, 32, global_divisor=4)[0]))
    assert (restored.global_scale, restored.global_divisor) == (None, 4)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((1, 24)), "K a multiple of 16"),
        (np.zeros(16), "x to have shape"),
    ],
)
def test_refusals(x, message):
    with pytest.raises(ValueError, match=message):
        nvfp4.quantize(x)
