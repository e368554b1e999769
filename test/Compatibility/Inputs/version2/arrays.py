"""A user's script, with global scales, epilogues, experts and a checkpoint."""

import pickle
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import nvfp4
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file

NUMBERS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
SIM = {"device": "sim"}
EXACT = {"device": "sim", "out_dtype": "float32"}
rng = np.random.default_rng(1)


def draw(*rows, **options):
    """A matrix with K = 48 and scales of 1/8, and its unscaled numbers."""
    codes = rng.integers(0, 16, (*rows, 48), np.uint8)
    values = codes[..., ::2] | codes[..., 1::2] << 4
    scales = np.full((*rows, 3), 0x20, np.uint8)
    numbers = np.concatenate([NUMBERS, -NUMBERS])[codes] / 8
    return nvfp4.QuantizedTensor(values, scales, **options), numbers


def integers(*shape):
    return rng.integers(-4, 5, shape).astype(np.float32)


a, x = draw(6, global_scale=2.0, scale_layout="row_major")
b, w = draw(16, global_divisor=4.0)
u, v = draw(16)
assert (b.global_scale, b.global_divisor, b.scale_offsets) == (None, 4.0, None)
product, up = x @ w.T / 2, 2 * x @ v.T
bias, factors, residual = integers(16), integers(16), integers(6, 16)

out = residual.copy()
sides = {"column_scale": factors, "bias": bias, "residual": out}
nvfp4.matmul(a, b, **sides, activation="squared_relu", out=out, **SIM)
assert_allclose(out, np.maximum(product * factors + bias, 0) ** 2 + residual, 1e-6)

sides = {"gate_bias": bias, "up_bias": factors, "activation": "clamped_swiglu"}
got = nvfp4.gated_matmul(a, b, u, **sides, alpha=1.5, limit=3, **EXACT)
gate, clamped = np.minimum(product + bias, 3), np.clip(up + factors, -3, 3)
assert_allclose(got, gate / (1 + np.exp(-1.5 * gate)) * (clamped + 1), 1e-4, 1e-5)

(packed,) = nvfp4.grouped_matmul(
    [(a, b)], out_dtype="nvfp4", out_global_divisor=[2.0], **SIM
)
for where in ({}, SIM):
    again = nvfp4.quantize(product, global_divisor=2.0, **where)
    assert_array_equal(packed.values, again.values)
    assert_array_equal(nvfp4.dequantize(packed, **where), nvfp4.dequantize(again))

scales = np.array([1, 2, 4], np.float32)
experts, weights = draw(3, 16, global_scale=scales)
offsets, owners = np.array([0, 2, 2, 6], np.int32), [0, 0, 2, 2, 2, 2]
routed = np.einsum("mk,mnk->mn", 2 * x, (weights * scales[:, None, None])[owners])
biases = integers(3, 16)
got = nvfp4.ragged_matmul(a, experts, offsets, bias=biases, activation="relu", **EXACT)
assert_array_equal(got, np.maximum(routed + biases[owners], 0))

padded = nvfp4.QuantizedTensor(
    a.values,
    np.full((256, 4), 0x20, np.uint8),
    2.0,
    scale_layout="128x4",
    scale_offsets=np.array([0, 128, 128], np.int32),
)
got = nvfp4.ragged_gated_matmul(padded, experts, experts, offsets, **EXACT)
assert_allclose(got, routed * routed / (1 + np.exp(-routed)), 1e-4, 1e-5)

tiles = np.full((8, 4), 0x20, np.uint8)
small = nvfp4.QuantizedTensor(a.values, tiles, scale_layout="8x4")
assert_array_equal(nvfp4.dequantize(small), x)

stored = pickle.loads((Path(__file__).parent / "tensor.pickle").read_bytes())
assert_array_equal(nvfp4.dequantize(stored), np.tile(NUMBERS, (2, 4)))

with tempfile.TemporaryDirectory() as folder:
    layer = {
        "weight": np.ascontiguousarray(u.values),
        "weight_scale": np.full((16, 3), 1 / 8, ml_dtypes.float8_e4m3fn),
        "weight_scale_2": np.array(0.5, np.float32),
        "input_scale": np.array(0.25, np.float32),
        "bias": bias,
    }
    tensors = {f"up.{e}.{name}": layer[name] for name in layer for e in range(2)}
    save_file(tensors, f"{folder}/model.safetensors")
    checkpoint = nvfp4.Checkpoint(folder, device=None, input_scales=True)
    assert sorted(checkpoint.layer_names) == ["up.0", "up.1"]
    assert set(checkpoint.tensor_names) == set(tensors)
    assert_array_equal(checkpoint.tensor("up.0.bias"), bias)
    one = checkpoint.layer("up.1")
    assert isinstance(one, nvfp4.Layer)
    assert (one.input_scale, one.input_divisor) == (0.25, None)
    assert_array_equal(one.bias, bias)
    assert_array_equal(nvfp4.dequantize(one.weight), v / 2)
    both = checkpoint.experts("up.{}", indices=[0, 1])
    assert_array_equal(nvfp4.dequantize(both.weight), [v / 2, v / 2])
