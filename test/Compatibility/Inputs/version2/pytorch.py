"""A user's script, with PyTorch's ops and modules."""

from pathlib import Path

import nvfp4.nn
import nvfp4.torch
import torch
from torch.testing import assert_close

# Exported graphs call the ops by these schemas.
registered = {str(schema) for schema in torch._C._jit_get_all_schemas()}
promised = (Path(__file__).parent / "torch-ops.txt").read_text().splitlines()
assert promised and not set(promised) - registered, set(promised) - registered

# The recipe keeps these numbers exactly, with a global scale of 1.
numbers = torch.tensor([0, 0.5, -1, 1.5, 2, -3, 4, 6]).repeat(8)
x = torch.stack([numbers.roll(shift) for shift in range(3)])
w = torch.stack([numbers.roll(3 * shift) / 4 for shift in range(64)])
bias = torch.arange(64.0)
a, b = nvfp4.quantize(x, None), nvfp4.quantize(w, None)
tensors = [a.values, a.scales, b.values, b.scales]
ops, sim = torch.ops.nvfp4, ("sim", None)

assert_close(ops.matmul(*tensors, torch.float32, *sim, None), x @ w.T)
names = "lhs.values lhs.scales rhs.values rhs.scales bias"
options = "relu", None, None, "float32", *sim, None
(fused,) = ops.matmul.fused([*tensors, bias], names, *options)
assert_close(fused, (x @ w.T + bias).relu())
values, scales = ops.quantize(x, None, None, "auto", None)
assert_close(ops.dequantize(values, scales, None, None, torch.float32, "auto", None), x)
assert_close(ops.fit_global_scale(x), torch.tensor(6 / 2688))

hopper = {"quantize_input": False, "target": "sm_90a"}
linear = nvfp4.nn.Linear(b, bias, input_scale=None, input_divisor=None, **hopper)
state = torch.load(Path(__file__).parent / "linear.pt")
restored = nvfp4.nn.Linear(nvfp4.quantize(0 * w, 1.0), 0 * bias, **hopper)
restored.load_state_dict(state)
for module in (linear, restored):
    assert_close(module(x.bfloat16()), (x @ w.T + bias).bfloat16())

plain = nvfp4.nn.Linear(b, **hopper)
hidden = (torch.nn.functional.silu(x @ w.T) * (x @ w.T)).bfloat16().float()
got = nvfp4.nn.SwiGLU(plain, plain, plain)(x.bfloat16())
assert_close(got, (hidden @ w.T).bfloat16())

model = torch.nn.Sequential(torch.nn.Linear(64, 16), torch.nn.Linear(16, 16))
assert nvfp4.nn.swap(model, None, skip=["1"], progress=iter, **hopper) == ["0"]
assert isinstance(model[0], nvfp4.nn.Linear)
