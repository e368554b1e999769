# RUN: %with_torch %pytest -W ignore::DeprecationWarning %s
"""Autograd sees our writes, and never leaves one of our ops out."""

import nvfp4
import nvfp4.nn
import pytest
import torch

W = nvfp4.quantize(torch.randn(64, 64))
STACK = nvfp4.quantize(torch.randn(1, 64, 64))
A = nvfp4.quantize(torch.randn(4, 64))
OFFSETS = torch.tensor([0, 4], dtype=torch.int32)
LINEAR = nvfp4.nn.Linear(W)
HOPPER = nvfp4.nn.Linear(W, target="sm_90a")
BLOCK = nvfp4.nn.SwiGLU(LINEAR, LINEAR, LINEAR)


def into_out(x):
    out = torch.zeros(4, 64)
    nvfp4.matmul(A, W, residual=x, out=out)
    return out


def into_quantized(x):
    out = nvfp4.quantize(torch.zeros(4, 64))
    nvfp4.matmul(A, W, residual=x, out=out)
    return nvfp4.dequantize(out)


def through_an_op(x):
    q = nvfp4.quantize(x)
    parts = q.values, q.scales, W.values, W.scales
    return torch.ops.nvfp4.matmul(*parts, torch.float32, "auto", None, None)


PATHS = {
    "lhs": lambda x: nvfp4.matmul(nvfp4.quantize(x), W),
    "rhs": lambda x: nvfp4.matmul(W, nvfp4.quantize(x, device="sim")).T,
    "wide lhs": lambda x: nvfp4.matmul(x.half(), W, target="sm_90a"),
    "bias": lambda x: nvfp4.gated_matmul(A, W, W, up_bias=x[0]),
    "global scale": lambda x: nvfp4.dequantize(
        nvfp4.QuantizedTensor(A.values, A.scales, x[0, 0].exp())
    ),
    "groups": lambda x: nvfp4.grouped_matmul([(A, W)], residual=[x])[0],
    "experts": lambda x: nvfp4.ragged_matmul(nvfp4.quantize(x), STACK, OFFSETS),
    "nvfp4 result": lambda x: nvfp4.dequantize(
        nvfp4.matmul(A, W, bias=x[0], out_dtype="nvfp4")
    ),
    "round trip": lambda x: nvfp4.dequantize(nvfp4.quantize(x)),
    "out": into_out,
    "quantized out": into_quantized,
    "op": through_an_op,
    "linear": LINEAR,
    "16-bit linear": HOPPER,
    "block": BLOCK,
}


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_backward_raises(path, compiled):
    def model(x):
        return x + PATHS[path](x)

    x = torch.randn(4, 64, requires_grad=True)
    with torch.no_grad():
        expected = model(x)
    if compiled:
        torch.compiler.reset()
        model = torch.compile(model, backend="aot_eager", fullgraph=True)
    y = model(x)
    torch.testing.assert_close(y, expected)
    with pytest.raises(RuntimeError, match="no gradients"):
        torch.autograd.grad(y.sum(), x)


def test_inductor_compiles_a_forward_pass_that_needs_gradients():
    x = torch.randn(4, 64, requires_grad=True)
    y = torch.compile(lambda x: x + BLOCK(x), fullgraph=True)(x)
    with pytest.raises(RuntimeError, match="no gradients"):
        y.sum().backward()


def test_what_follows_a_frozen_layer_can_be_trained():
    head = torch.ones(64, requires_grad=True)
    y = LINEAR(torch.randn(4, 64))
    (y * head).sum().backward()
    torch.testing.assert_close(head.grad, y.sum(0))


def write_by_program(saved):
    source = """func.func @f(%v: memref<4x32xi8>, %s: memref<4x4xf8E4M3FN>,
                             %x: memref<4x64xf32>) {
      nvfp4.dequantize ins(%v, %s : memref<4x32xi8>, memref<4x4xf8E4M3FN>)
          outs(%x : memref<4x64xf32>)
      return
    }"""
    nvfp4.compile(source).f(A.values, torch.zeros(4, 4, dtype=torch.uint8), saved)


@pytest.mark.parametrize(
    "write",
    [
        lambda saved: nvfp4.matmul(A, W, out=saved),
        lambda saved: nvfp4.grouped_matmul([(A, W)], out=[saved[:]]),
        write_by_program,
    ],
)
def test_overwriting_a_saved_tensor_is_noticed(write):
    saved = torch.ones(4, 64)
    loss = (torch.ones(4, 64, requires_grad=True) * saved).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_parameter_is_an_output_only_without_gradients():
    out = torch.zeros(4, 64, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        nvfp4.matmul(A, W, out=out)
    assert not out.any()
    with torch.no_grad():
        nvfp4.matmul(A, W, out=out)
    with torch.inference_mode():
        assert torch.equal(nvfp4.matmul(A, W, out=torch.zeros(4, 64)), out)
