# RUN: %with_models %pytest -W ignore::DeprecationWarning %s
"""The `weight` of a layer, as model code sees it."""

import copy
import pickle

import nvfp4
import nvfp4.nn
import pytest
import torch
from torch import nn
from torch.nn import functional

N, K = 32, 64


def linear(bias=None, **options):
    torch.manual_seed(0)
    return nvfp4.nn.Linear(nvfp4.quantize(torch.randn(N, K)), bias, **options)


def test_dtype_follows_casts():
    assert linear().weight.dtype == torch.float32
    assert linear(torch.ones(N).half()).weight.dtype == torch.float16
    model = nn.Sequential(nn.Linear(K, N, bias=False)).bfloat16()
    nvfp4.nn.swap(model)
    assert model.cpu()[0].weight.dtype == torch.bfloat16
    assert model.half()[0].weight.dtype == torch.float16
    assert model.to("cpu", torch.float32)[0].weight.dtype == torch.float32
    assert list(model.state_dict()) == ["0.values", "0.scales", "0.global_scale"]
    with pytest.raises(TypeError, match="dtype to be a float type"):
        linear(dtype=torch.int8)


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_it_describes_itself_as_a_tensor_does(place):
    def describe(w):
        sizes = w.shape, w.size(), w.size(-1), w.ndim, w.dim(), w.numel(), len(w)
        places = w.device, w.is_cpu, w.is_cuda, w.is_meta
        return sizes, places, w.data.dtype, w.requires_grad, w.is_floating_point()

    layer = linear(dtype=torch.bfloat16).to(place)
    wanted = describe(torch.empty(N, K, dtype=torch.bfloat16, device=place))
    for duplicate in (copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        assert describe(duplicate(layer).weight) == wanted
        assert describe(duplicate(layer.weight)) == wanted
    assert "QuantizedTensor" in repr(layer.weight)
    assert not hasattr(layer.weight, "quant_state")


READS = [
    lambda w, x: x.to(w.device, w.dtype)[:, : w.shape[0]] * w.size(1),
    lambda w, x: functional.linear(x, w),
    lambda w, x: functional.linear(x, weight=w[:8]),
    lambda w, x: x @ w.t() + x @ w.data.T,
    lambda w, x: w - x[0],
    lambda w, x: (1 - w.float()) * (w / 2),
    lambda w, x: torch.cat([w, x]),
    lambda w, x: torch.einsum("mk,nk->mn", x, w),
]


@pytest.mark.parametrize("read", READS)
def test_it_reads_as_its_numbers(read):
    layer, x = linear(dtype=torch.bfloat16), torch.randn(3, K).bfloat16()
    wanted = read(nvfp4.dequantize(layer.weight).bfloat16(), x)
    assert torch.equal(read(layer.weight, x), wanted)

    torch.compiler.reset()
    options = {"fullgraph": True, "backend": "aot_eager"}
    compiled = torch.compile(lambda x: read(layer.weight, x), **options)
    assert torch.equal(compiled(x), wanted)
    layer.float()
    wanted = read(nvfp4.dequantize(layer.weight), x.float())
    assert torch.equal(compiled(x.float()), wanted)


@pytest.mark.parametrize(
    "read", [lambda w, x: w @ x, lambda w, x: x @ w, lambda w, x: w[x[0].argsort()]]
)
def test_compiling_keeps_the_order_of_operands(read):
    layer, x = nvfp4.nn.Linear(nvfp4.quantize(torch.randn(K, K))), torch.randn(K, K)
    torch.compiler.reset()
    compiled = torch.compile(lambda x: read(layer.weight, x), backend="aot_eager")
    assert torch.equal(compiled(x), read(nvfp4.dequantize(layer.weight), x))


def test_a_write_is_kept_or_refused():
    layer = linear()
    before = nvfp4.dequantize(layer.weight)
    for write in (
        nn.init.normal_,
        nn.init.zeros_,
        lambda w: w.data.copy_(before),
        lambda w: w.mul_(-1),
        lambda w: w.__setitem__(0, 1),
        lambda w: w.__iadd__(1),
        lambda w: torch.neg(before, out=w),
    ):
        with pytest.raises(TypeError, match="cannot be changed in place"):
            write(layer.weight)
    layer.weight.div_(4)
    assert torch.equal(nvfp4.dequantize(layer.weight), before / 4)
