# RUN: %with_torch %pytest -W ignore::DeprecationWarning %s
"""PyTorch's tensors and its compiler. On a GPU, the tensors are CUDA tensors."""

import subprocess
import sys

import nvfp4
import nvfp4_reference as reference
import pytest
import torch

N, K = 72, 160


@pytest.fixture(scope="module")
def place(device):
    return {"sim": "cpu", "gpu": "cuda"}[device]


@pytest.fixture
def draw_tensor(draw, place):
    def convert(array):
        dtype = torch.float4_e2m1fn_x2 if array.ndim == 2 else torch.float8_e4m3fn
        return torch.from_numpy(array).to(place).view(dtype)

    return lambda rows, scale=None: draw(rows, K, convert, scale)


def test_eager(draw_tensor, assert_close, place):
    (a, x), (b, y) = draw_tensor(130), draw_tensor(N)
    result = nvfp4.matmul(a, b, out_dtype=torch.bfloat16)
    assert (result.dtype, result.device.type) == (torch.bfloat16, place)
    assert_close(result, reference.matmul(x, y))

    row_major = torch.from_numpy(x.scales).to(place).view(torch.float8_e4m3fn)
    whole = torch.zeros(130, N + 3, dtype=torch.bfloat16, device=place)
    nvfp4.matmul(nvfp4.QuantizedTensor(a.values, row_major), b, out=whole[:, 3:])
    assert torch.equal(whole, torch.nn.functional.pad(result, (3, 0)))


def test_quantize():
    x = torch.randn(5, 64, dtype=torch.bfloat16, requires_grad=True)
    quantized = nvfp4.quantize(x)
    assert quantized.scales.dtype == torch.float8_e4m3fn
    expected = nvfp4.dequantize(nvfp4.quantize(x.detach().float().numpy()))
    assert torch.equal(nvfp4.dequantize(quantized), torch.from_numpy(expected))


def test_errors(draw):
    a, b = draw(4, K, torch.from_numpy)[0], draw(4, K)[0]
    with pytest.raises(TypeError, match="rhs to be a torch array"):
        nvfp4.matmul(a, b)
    with pytest.raises(ValueError, match=r"scales to be a dense tensor .* on meta"):
        nvfp4.QuantizedTensor(a.values, a.scales.to("meta"))
    with pytest.raises(TypeError, match="out to have dtype"):
        nvfp4.matmul(a, a, out=torch.zeros(4, 4, dtype=torch.float64))


def test_compile_needs_one_graph_for_any_rows(draw_tensor, assert_close, place):
    (gate, y), (up, z) = draw_tensor(N), draw_tensor(N)
    scaled = nvfp4.QuantizedTensor(up.values, up.scales, torch.tensor(0.5).to(place))
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    @torch.compile(fullgraph=True, backend=backend)
    def layer(values, scales):
        a = nvfp4.QuantizedTensor(values, scales)
        grouped = nvfp4.grouped_matmul([(a, gate), (a, up)])
        return nvfp4.gated_matmul(a, gate, up), nvfp4.matmul(a, scaled), *grouped

    for m in (300, 401):
        a, x = draw_tensor(m)
        arguments = a.values, torch.from_numpy(x.scales).to(place)
        for argument in arguments:
            torch._dynamo.mark_dynamic(argument, 0)
        products = reference.matmul(x, y), reference.matmul(x, z)
        expected = reference.gated_matmul(x, y, z), products[1] / 2, *products
        for pair in zip(layer(*arguments), expected, strict=True):
            assert_close(*pair)
    (graph,) = graphs
    for op in ("matmul", "gated_matmul", "grouped_matmul"):
        assert f"torch.ops.nvfp4.{op}(" in graph.code


def test_compile_with_a_16_bit_lhs(draw, assert_close):
    x, (b, y) = draw(5, K)[1], draw(N, K, torch.from_numpy)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def layer(lhs):
        out = torch.empty(5, N, dtype=torch.bfloat16)
        nvfp4.matmul(lhs, b, out=out, target="sm_90a")
        return out, *nvfp4.grouped_matmul([(lhs, b)] * 2, target="sm_90a")

    for result in layer(torch.from_numpy(x.values()).bfloat16()):
        assert_close(result, reference.matmul(x, y))


def swiglu_block(x, gate, up, down, bias):
    a = nvfp4.quantize(x)
    hidden = nvfp4.gated_matmul(a, gate, up, out_dtype="nvfp4", out_global_scale=0.1)
    y = nvfp4.matmul(hidden, down, bias=bias, activation="relu", residual=x)
    return y, nvfp4.dequantize(hidden, torch.bfloat16)


def test_compile_a_block_once_for_any_rows_and_scales(draw, place):
    def convert(array):
        return torch.from_numpy(array).to(place)

    torch.compiler.reset()
    compiled = torch.compile(swiglu_block, fullgraph=True, backend="aot_eager")
    for m, scale, stance in [(5, 0.5, "default"), (9, 0.7, "fail_on_recompile")]:
        x = torch.randn(m, K, dtype=torch.bfloat16, device=place)
        torch._dynamo.mark_dynamic(x, 0)
        weights = [draw(*x, convert, scale)[0] for x in ((80, K), (80, K), (K, 80))]
        arguments = x, *weights, torch.randn(K, device=place, requires_grad=True)
        with torch.compiler.set_stance(stance):
            results = compiled(*arguments)
        assert all(map(torch.equal, results, swiglu_block(*arguments)))


def test_export_experts(draw, draw_stack, place):
    def convert(array):
        return torch.from_numpy(array).to(place)

    class Experts(torch.nn.Module):
        def forward(self, values, scales, w, w_scales, divisors, offsets):
            a = nvfp4.QuantizedTensor(
                values,
                scales.flatten(),
                scale_layout="128x4",
                scale_offsets=0 * offsets,
            )
            w = nvfp4.QuantizedTensor(w, w_scales, global_divisor=divisors)
            out = torch.full((6, N), 7.0, device=place)
            options = {"activation": "clamped_swiglu", "limit": 3, "out": out}
            return nvfp4.ragged_gated_matmul(a, w, w, offsets, **options)

    a, w = draw(6, K, convert)[0], draw_stack(2, N, K, convert)[0]
    divisors = torch.tensor([2, 3], dtype=torch.bfloat16, device=place)
    offsets = torch.tensor([0, 1, 4], dtype=torch.int32, device=place)
    arguments = a.values, a.scales, w.values, w.scales, divisors, offsets
    expected = Experts()(*arguments)
    assert (expected[4:] == 7).all()
    for strict in (False, True):
        exported = torch.export.export(Experts(), arguments, strict=strict)
        assert torch.equal(exported.module()(*arguments), expected)


def test_inductor_when_torch_is_imported_last(place):
    script = f"""
import nvfp4, torch
values = torch.full((8, 32), 0x22, dtype=torch.uint8, device="{place}")
scales = torch.ones(1, 1, 32, 4, 4, device="{place}").to(torch.float8_e4m3fn)
@torch.compile(fullgraph=True)
def gram(values, scales):
    a = nvfp4.QuantizedTensor(values, scales)
    b = nvfp4.quantize(nvfp4.dequantize(a), global_divisor=6)
    return nvfp4.matmul(a, b, out_dtype=torch.float32)
assert (gram(values.view(torch.float4_e2m1fn_x2), scales) == 64).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("op", ["matmul", "gated_matmul", "grouped_matmul"])
def test_fake_kernels_agree(draw, place, op):
    sides = [draw(rows, K)[0] for rows in (5, N, N)[: 2 + (op == "gated_matmul")]]
    arrays = [x for side in sides for x in (side.values, side.scales)]
    tensors = [torch.from_numpy(x).to(place) for x in arrays]
    operands = [[x] for x in tensors] if op == "grouped_matmul" else tensors
    torch.library.opcheck(
        getattr(torch.ops.nvfp4, op).default,
        (*operands, torch.float16, "auto", None, None),
        test_utils=["test_schema", "test_faketensor"],
    )


@pytest.mark.parametrize("op", ["fit_global_scale", "quantize", "dequantize", "matmul"])
def test_more_fake_kernels_agree(place, op):
    x, one = torch.randn(48, 48, device=place), torch.ones(1, device=place)
    a, where = nvfp4.quantize(x), ("auto", None)
    parts = a.values, a.scales.view(torch.uint8)
    names = "lhs.values lhs.scales rhs.values rhs.scales out_global_scale"
    product = [*parts, *parts, one], names, None, None, None, "nvfp4"
    arguments = {
        "fit_global_scale": (x,),
        "quantize": (x, None, one, *where),
        "dequantize": (*parts, one, None, torch.float16, *where),
        "matmul": (*product, *where, None),
    }
    overload = "fused" if op == "matmul" else "default"
    operator = getattr(getattr(torch.ops.nvfp4, op), overload)
    torch.library.opcheck(operator, arguments[op], test_utils=["test_faketensor"])
