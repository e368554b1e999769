# RUN: %with_torch %pytest -W ignore::DeprecationWarning %s
"""What a call gives with no options is right, or it is refused."""

import copy
import io
import pickle

import numpy as np
import nvfp4
import nvfp4.nn
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
ONES = np.full((8, 32), 0x22, np.uint8)


def normal(*shape, size=1.0):
    return (rng.normal(size=shape) * size).astype(np.float32)


def error_of(actual, expected):
    actual, expected = (np.asarray(x, np.float64) for x in (actual, expected))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def products(a, w, **options):
    """Each kind of product of two matrices, with the result that it should have."""
    exact = nvfp4.dequantize(a).astype(np.float64) @ nvfp4.dequantize(w).T
    stack = nvfp4.QuantizedTensor(w.values[None], w.scales[None], w.global_scale)
    offsets = np.array([0, a.shape[0]], np.int32)
    yield nvfp4.matmul(a, w, **options), exact
    yield nvfp4.gated_matmul(a, w, w, activation=None, **options), exact**2
    yield nvfp4.grouped_matmul([(a, w)], **options)[0], exact
    yield nvfp4.ragged_matmul(a, stack, offsets, **options), exact


def test_results_are_float32(where):
    a, w = (nvfp4.quantize(normal(n, 64, size=300)) for n in (8, 32))
    for result, exact in products(a, w, **where):
        assert result.dtype == np.float32
        assert error_of(result, exact) < 1e-5


@pytest.mark.parametrize("size", [1e-6, 1e4])
def test_a_new_nvfp4_result_gets_a_fitted_scale(where, size):
    a, w = nvfp4.quantize(normal(8, 64, size=size)), nvfp4.quantize(normal(32, 64))
    for result, exact in products(a, w, out_dtype="nvfp4", **where):
        assert result.global_scale == pytest.approx(np.abs(exact).max() / 2688)
        assert error_of(nvfp4.dequantize(result), exact) < 0.12


@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("scale", ["auto", 0.01])
def test_a_bad_number_spoils_only_its_row(where, bad, scale):
    x, w = normal(8, 64), nvfp4.quantize(normal(32, 64))
    x[5, 20] = 0
    clean = nvfp4.matmul(nvfp4.quantize(x, scale), w, **where)
    x[5, 20] = bad
    by_numpy, by_kernel = nvfp4.quantize(x, scale), nvfp4.quantize(x, scale, **where)
    assert_array_equal(by_numpy.values, by_kernel.values)
    assert_array_equal(by_numpy.scales.view("u1"), by_kernel.scales.view("u1"))
    y = nvfp4.matmul(by_kernel, w, **where)
    assert np.isnan(y[5]).all()
    assert_array_equal(np.delete(y, 5, 0), np.delete(clean, 5, 0))


def test_global_scales_combine_without_overflow(where):
    scales = np.full((8, 4), 0x7E, np.uint8)
    q = nvfp4.QuantizedTensor(ONES, scales, global_divisor=1e21)
    assert_allclose(nvfp4.matmul(q, q, **where), 64 * (448 / 1e21) ** 2, 1e-6)


@pytest.mark.parametrize("target", ["sm_100a", "sm_90a"])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_row_does_not_depend_on_its_batch(target, compiled):
    def linear(*shape):
        weight = nvfp4.quantize(normal(*shape, size=0.2))
        return nvfp4.nn.Linear(
            weight, normal(shape[0]), quantize_input=True, target=target
        )

    layer, x = linear(32, 64), torch.from_numpy(normal(4, 64))
    alone = nvfp4.dequantize(nvfp4.quantize(x[:1])) @ nvfp4.dequantize(layer.weight).T
    torch.testing.assert_close(layer(x)[:1], alone + layer.bias)
    for module in layer, nvfp4.nn.SwiGLU(layer, linear(32, 64), linear(48, 32)):
        if compiled:
            torch.compiler.reset()
            module = torch.compile(module, backend="aot_eager", fullgraph=True)
        padded = x * torch.tensor([[1], [1e8], [0], [torch.inf]])
        y = module(padded)
        assert torch.equal(y[0], module(x)[0])
        assert y[:3].isfinite().all() and y[3].isnan().all()


@pytest.mark.parametrize("batch", [(), (2,)])
def test_scales_that_fit_two_layouts_need_one_named(batch):
    q = nvfp4.quantize(normal(*batch, 128, 128))
    flat = q.scales.reshape(*batch, 128, 8)
    with pytest.raises(ValueError, match=r"row-major or swizzled.*scale_layout"):
        nvfp4.QuantizedTensor(q.values, flat)
    named = nvfp4.QuantizedTensor(q.values, flat, q.global_scale, scale_layout="128x4")
    assert_array_equal(nvfp4.dequantize(named), nvfp4.dequantize(q))
    rows = nvfp4.QuantizedTensor(q.values, flat, scale_layout="row_major")
    assert rows.scales[..., 0, 0, 1, 0, 0].tobytes() == flat[..., 1, 0].tobytes()


def test_negative_scales_are_refused(where):
    scales = np.full((1, 1, 32, 4, 4), 0xB8, np.uint8)
    scales[0, 0, :8, 0] = 0x38
    q = nvfp4.QuantizedTensor(ONES, scales)
    assert (nvfp4.matmul(q, q, **where) == 64).all()
    layer = nvfp4.nn.Linear(copy.deepcopy(q))

    scales[0, 0, 7, 0, 3] = 0xB8
    message = "not to be negative"
    with pytest.raises(ValueError, match=f"{message}.*row 7 and block 3"):
        nvfp4.QuantizedTensor(ONES, scales)
    with pytest.raises(ValueError, match=message):
        nvfp4.QuantizedTensor(
            torch.from_numpy(ONES), torch.full((8, 4), -1.0).to(torch.float8_e4m3fn)
        )
    with pytest.raises(ValueError, match=message):
        nvfp4.matmul(q, q, **where)
    with pytest.raises(ValueError, match=message):
        layer.load_state_dict(layer.state_dict() | {"scales": torch.from_numpy(scales)})

    starts, experts = np.zeros(1, np.int32), nvfp4.quantize(np.ones((1, 8, 64)))
    padded = nvfp4.QuantizedTensor(ONES, scales, scale_offsets=starts)
    assert nvfp4.ragged_matmul(
        padded, experts, np.array([0, 7], np.int32), **where
    ).any()
    with pytest.raises(ValueError, match=message):
        nvfp4.ragged_matmul(padded, experts, np.array([0, 8], np.int32), **where)


def stored_tensors():
    q = nvfp4.quantize(torch.randn(8, 48, requires_grad=True))
    yield q
    yield nvfp4.QuantizedTensor(
        q.values.view(torch.float4_e2m1fn_x2), q.scales.detach()
    )
    yield nvfp4.quantize(torch.randn(2, 8, 64), global_divisor=torch.ones(2).bfloat16())


@pytest.mark.parametrize("q", list(stored_tensors()))
def test_what_pickles_unpickles(q):
    file = io.BytesIO()
    torch.save(q, file)
    saved = torch.load(io.BytesIO(file.getvalue()))
    for again in pickle.loads(pickle.dumps(q)), copy.deepcopy(q), saved:
        assert (again.values.dtype, again.scales.dtype) == (
            q.values.dtype,
            q.scales.dtype,
        )
        assert torch.equal(nvfp4.dequantize(again), nvfp4.dequantize(q))
