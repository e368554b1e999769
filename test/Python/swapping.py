# RUN: %with_models %pytest -W ignore::DeprecationWarning %s
"""`swap` leaves a model that is whole and does what it did, or it raises."""

import copy
import pickle

import nvfp4
import nvfp4.nn
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.functional import silu

K = 64
HOPPER = {"target": "sm_90a"}
ACTIVATION, IS_HALVED = silu, False


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def round_and_store(model):
    """Gives a model weights that NVFP4 holds exactly, and returns its checkpoint."""
    tables = {id(x.weight) for x in model.modules() if isinstance(x, nn.Embedding)}
    packed = {}
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Linear) and id(layer.weight) not in tables:
            n, k = layer.weight.shape
            values = torch.randint(256, (n, k // 2), dtype=torch.uint8)
            scales = (2.0 ** torch.randint(2, (n, k // 16))).to(torch.float8_e4m3fn)
            weight = nvfp4.QuantizedTensor(
                values, scales, 2**-6, scale_layout="row_major"
            )
            layer.weight.data = nvfp4.dequantize(weight)
            parts = {"": values, "_scale": scales, "_scale_2": torch.tensor(2**-6)}
            packed |= {f"{name}.weight{part}": x for part, x in parts.items()}
    return {name: x.clone() for name, x in model.state_dict().items()} | packed


@pytest.fixture
def swap(tmp_path):
    def run(model, tensors, **options):
        save_file(tensors, tmp_path / "model.safetensors")
        return nvfp4.nn.swap(model, tmp_path, **HOPPER, **options)

    return run


def assert_near(actual, wanted):
    """Inputs are rounded to bfloat16, which is all that may differ."""
    assert (actual - wanted).norm() < 0.01 * wanted.norm()


def network(place="cpu"):
    with torch.device(place):
        model = nn.Sequential()
        model.fc, model.norm = nn.Linear(K, K), nn.LayerNorm(K, bias=False)
        model.head = nn.Linear(K, K)
        nn.init.normal_(model.norm.weight)
    return model


@pytest.mark.parametrize("name", ["norm.bias", "other.weight", "q_scale", "v_bias"])
def test_a_tensor_with_no_place(swap, name):
    tensors = round_and_store(network()) | {name: torch.ones(K)}
    for skip in ((), "norm", "n*"):
        with pytest.raises(ValueError, match=f"has {name}, but .* ignore="):
            swap(network(), tensors, skip=skip)
    assert swap(network(), tensors, ignore=name) == ["fc", "head"]


def test_what_a_checkpoint_may_have_over(swap):
    source, model = network(), network()
    tensors = round_and_store(source)
    model.register_buffer("inv_freq", torch.ones(4), persistent=False)
    model.register_buffer("shift", torch.ones(4), persistent=False)
    tensors |= {x: torch.zeros(4) for x in ("inv_freq", "norm.inv_freq", "shift")}
    tensors |= {x: torch.ones(()) for x in ("k_scale", "fc.v_scale", "fc.k_bias")}
    del model.head
    assert swap(model, tensors, skip="head") == ["fc"]
    assert model.inv_freq.all() and not model.shift.any()


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_skipped_modules_are_loaded(swap, place):
    source, model = network(), network(place)
    tensors = round_and_store(source)
    assert swap(model, tensors, skip=["norm", "head"]) == ["fc"]
    for name in ("norm.weight", "head.weight", "head.bias"):
        assert torch.equal(model.get_parameter(name), source.get_parameter(name))

    del tensors["norm.weight"]
    with pytest.raises(ValueError, match=r"norm\.weight is missing"):
        swap(network(place), tensors, skip="norm")


def test_ignored_modules_stay_as_they_are(swap):
    tensors, model = round_and_store(network()), network()
    before = model.head.weight
    assert swap(model, tensors, ignore="head") == ["fc"]
    assert model.head.weight is before
    with pytest.raises(ValueError, match=r"head\.weight would be left on the meta"):
        swap(network("meta"), tensors, ignore="head")
    with pytest.raises(ValueError, match="without the rest of its quantized layer"):
        swap(network(), tensors, ignore="*.bias")


def test_shared_modules(swap):
    source = network()
    source.head, source.last = source.fc, source.norm
    tensors = round_and_store(source)
    tensors |= {f"head{k[2:]}": x.clone() for k, x in tensors.items() if "fc." in k}
    assert swap(model := copy.deepcopy(source), tensors) == ["fc", "head"]
    assert model.head is model.fc
    for name in ("head.weight_scale_2", "head.bias", "last.weight"):
        with pytest.raises(ValueError, match="one in the model, but differ"):
            swap(copy.deepcopy(source), tensors | {name: tensors[name] * 2})


EMPTY = torch.empty(1, device="meta")


@pytest.mark.parametrize(
    "message, change",
    [
        ("x would be left", lambda m: m.register_buffer("x", EMPTY, persistent=False)),
        ("norm.x would be left", lambda m: setattr(m.norm, "x", {"a": [EMPTY]})),
        ("x refers to fc,", lambda m: setattr(m, "x", [m.fc])),
        ("x refers to fc,", lambda m: setattr(m, "x", m.fc.forward)),
        ("x refers to fc,", lambda m: setattr(m, "x", lambda fc=m.fc: fc)),
        ("x refers to fc.weight", lambda m: setattr(m, "x", m.fc.weight.data.T)),
        ("x refers to norm.weight", lambda m: setattr(m, "x", (m.norm.weight,))),
        ("fc holds x", lambda m: m.fc.register_buffer("x", torch.ones(1))),
        ("fc has an attribute scales", lambda m: setattr(m.fc, "scales", 2)),
        ("fc is torch.float64", lambda m: m.double()),
        ("norm.weight has numbers too large", lambda m: m.half()),
    ],
)
def test_models_that_would_break(swap, message, change):
    tensors, model = round_and_store(network()), network()
    tensors["norm.weight"][0] = 1e6
    change(model)
    before = list(model.modules())
    with pytest.raises(ValueError, match=message):
        swap(model, tensors)
    assert list(model.modules()) == before


def test_nothing_is_left_on_meta_without_a_checkpoint():
    model = network()
    model.head.to("meta")
    with pytest.raises(ValueError, match=r"head\.weight would be left on the meta"):
        nvfp4.nn.swap(model, skip="head")


class Block(nn.Module):
    kind = "dense"

    def __init__(self):
        super().__init__()
        self.w1, self.w2, self.w3 = (nn.Linear(K, K) for _ in range(3))
        self.act, self.width, self.choice = nn.SiLU(), K, 0
        self.choices = silu, functional.gelu

    def forward(self, hidden):
        return self.w2(self.act(self.w1(hidden)) * self.w3(hidden))


def plain(block, x):
    return block.w2(silu(block.w1(x)) * block.w3(x))


def remembering(self, x):
    self.last = x
    return plain(self, x)


@pytest.mark.parametrize(
    "members",
    [
        {"forward": forward}
        for forward in (
            lambda m, x: plain(m, x) if m.training else x,
            lambda m, x: plain(m, x) if torch.is_grad_enabled() else x,
            lambda m, x: x if isinstance(x, tuple) else plain(m, x),
            lambda m, x: x if IS_HALVED else plain(m, x),
            lambda m, x: x if m.choice else plain(m, x),
            lambda m, x: x if x.dtype is torch.half else plain(m, x),
            lambda m, x, scale=None: plain(m, x),
            lambda m, x, *, scale=None: plain(m, x),
            lambda m, x, **options: plain(m, x),
            lambda m, x: m.w2(ACTIVATION(m.w1(x)) * m.w3(x)),
            lambda m, x: m.w2(m.choices[m.choice](m.w1(x)) * m.w3(x)),
            lambda m, x: functional.dropout(plain(m, x), 0.5, m.training),
            remembering,
        )
    ]
    + [
        {"project": lambda m, x: m.w1(x)},
        {"size": property(lambda m: K)},
        {"__call__": lambda m, x: 2 * m.forward(x)},
        {"up_proj": "taken"},
    ],
)
def test_a_block_that_does_more_keeps_its_code(members):
    model = nn.Sequential(type("Other", (Block,), members)())
    assert nvfp4.nn.swap(model) == ["0.w1", "0.w2", "0.w3"]


def test_a_fused_block_serves_the_code_around_it():
    assert nvfp4.nn.swap(nn.Sequential(type("B", (Block,), {"forward": plain})())) == [
        "0"
    ]
    model, x = nn.Sequential(block := Block(), block), torch.randn(3, K)
    round_and_store(model)
    block.w1.is_first = True
    assert nvfp4.nn.swap(model, **HOPPER) == ["0", "1"]
    for new in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        fused = new[0]
        assert type(fused) is nvfp4.nn.SwiGLU and fused is new[1]
        assert (fused.width, fused.kind, type(fused.act)) == (K, "dense", nn.SiLU)
        assert fused.w1 is fused.gate_proj and fused.w1.is_first
        assert torch.equal(fused(hidden=x), fused(x))
        with pytest.raises(AttributeError, match="cannot change act"):
            fused.act = nn.GELU()


class Picky(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks, self.head = nn.ModuleList([Block()]), nn.Linear(K, K)

    def forward(self, x):
        for block in self.blocks:
            x = block(x) if isinstance(block, Block) else x
        return self.finish(x)

    def finish(self, x):
        return self.head(x) if type(self.head) is nn.Linear else x


def test_a_test_of_a_type_keeps_its_answer():
    with pytest.raises(ValueError, match=r"head would no longer be .* Picky tests"):
        nvfp4.nn.swap(Picky())
    names = nvfp4.nn.swap(Picky(), skip="head")
    assert names == ["blocks.0.w1", "blocks.0.w2", "blocks.0.w3"]


SIZES = {"vocab_size": K, "hidden_size": K, "num_hidden_layers": 2}
DECODER = SIZES | {"intermediate_size": K, "num_attention_heads": 2}
GROUPED = DECODER | {"num_key_value_heads": 2, "head_dim": 32}


@pytest.mark.parametrize(
    "family, sizes, blocks",
    [
        ("llama", GROUPED, 2),
        ("mistral", GROUPED, 2),
        ("qwen3", GROUPED, 2),
        ("gemma", GROUPED, 0),
        # The first computes with a layer's weight, and the second rescales it.
        ("mamba", SIZES | {"time_step_rank": 16}, 0),
        ("rwkv", SIZES | {"intermediate_size": K, "rescale_every": 1}, 0),
    ],
)
@torch.no_grad()
def test_families(swap, family, sizes, blocks):
    config = transformers.AutoConfig.for_model(family, **sizes)
    source, model = (
        transformers.AutoModelForCausalLM.from_config(config).eval() for _ in range(2)
    )
    swap(model, round_and_store(source))
    assert sum(type(x) is nvfp4.nn.SwiGLU for x in model.modules()) == blocks
    assert (model.dtype, model.device) == (source.dtype, source.device)
    tokens = torch.tensor([[3, 14, 15]])
    assert_near(model(tokens).logits, source(tokens).logits)


def test_a_family_on_the_meta_device(swap):
    config = transformers.LlamaConfig(**GROUPED)
    tensors = round_and_store(source := transformers.LlamaForCausalLM(config))
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config)
    with pytest.raises(ValueError, match="inv_freq would be left on the meta"):
        swap(model, tensors)
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config)
    swap(model, tensors)
    tokens = torch.tensor([[3, 14, 15]])
    assert_near(model(tokens).logits, source(tokens).logits)


def test_a_cast_that_depends_on_a_type_test():
    config = transformers.T5Config(vocab_size=K, d_model=K, d_ff=K, num_layers=1)
    model = transformers.T5EncoderModel(config).half()
    model.encoder.block[0].layer[1].DenseReluDense.wo.float()
    with pytest.raises(ValueError, match="wo has a weight that T5DenseActDense must"):
        nvfp4.nn.swap(model)
    assert len(nvfp4.nn.swap(model, skip="*.wo")) == 5


@pytest.mark.parametrize("device", [None, "cpu"])
def test_layers_unpickle(tmp_path, device):
    source = network()
    tensors = round_and_store(source) | {"fc.bias": torch.ones(K).bfloat16()}
    save_file(tensors, tmp_path / "model.safetensors")
    checkpoint = pickle.loads(pickle.dumps(nvfp4.Checkpoint(tmp_path, device)))
    layer = nvfp4.nn.Linear(*pickle.loads(pickle.dumps(checkpoint.layer("fc"))))
    layer = pickle.loads(pickle.dumps(layer))
    assert torch.equal(nvfp4.dequantize(layer.weight), source.fc.weight)
    assert torch.equal(layer.bias, tensors["fc.bias"])
