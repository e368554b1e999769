"""Opens the pickles and the modules that a user stored."""

import pickle
from pathlib import Path

import numpy as np
import nvfp4.nn
import torch
from numpy.testing import assert_array_equal
from torch.testing import assert_close

HERE = Path(__file__).parent
numbers = torch.tensor([0, 0.5, -1, 1.5, 2, -3, 4, 6]).repeat(8)
x = torch.stack([numbers.roll(shift) for shift in range(3)])
w = torch.stack([numbers.roll(3 * shift) / 4 for shift in range(64)])


def unpickle(name):
    return pickle.loads((HERE / name).read_bytes())


arrays = unpickle("arrays.pickle")
assert_array_equal(nvfp4.dequantize(arrays["stack"]), [x, x / 2])
assert_array_equal(arrays["stack"].global_divisor, [2, 4])
layer = arrays["layer"]
assert_array_equal(nvfp4.dequantize(layer.weight), w)
assert_array_equal(layer.bias, np.arange(64))
assert (layer.input_scale, layer.input_divisor) == (0.5, None)
experts, offsets = nvfp4.quantize(w[None].numpy(), None), np.array([0, 3], np.int32)
product = nvfp4.ragged_matmul(arrays["padded"], experts, offsets, out_dtype="float32")
assert_array_equal(product, x @ w.T)

for q in unpickle("bytes.pickle"), torch.load(HERE / "tensor.pt", weights_only=False):
    assert q.global_divisor == 2
    assert_close(nvfp4.dequantize(q), x)


def blank(**options):
    weight = nvfp4.quantize(0 * w, global_divisor=1.0)
    return nvfp4.nn.Linear(weight, target="sm_90a", **options)


first = nvfp4.nn.Linear(
    nvfp4.quantize(0 * w, 2.0), torch.zeros(64), input_scale=2.0, target="sm_100a"
)
block = nvfp4.nn.SwiGLU(blank(), blank(), blank(input_divisor=1.0))
restored = torch.nn.Sequential(first, block)
restored.load_state_dict(torch.load(HERE / "model-state.pt"))
whole = torch.load(HERE / "model.pt", weights_only=False)
for model in restored, whole, unpickle("model.pickle"):
    assert_close(model(x), torch.load(HERE / "model-result.pt"))
