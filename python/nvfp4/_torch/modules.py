"""PyTorch modules with NVFP4 weights, for inference."""

import math
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._arrays import ALIGNMENT
from .._formats.scales import expect_no_negative
from .._ops import matmul
from .._ops.conversions import quantize, quantize_rows
from .._ops.problem import Problem, Settings
from .._runtime import devices
from .._runtime.errors import wrong_type, wrong_value
from .._tensor import QuantizedTensor, expect_quantized
from .library import TORCH
from .weight import Weight

_16_BIT = torch.float16, torch.bfloat16


def _takes_16_bit(place: int, target: str | None) -> bool:
    chosen = target or devices.target_of(devices.choose(place, "auto", None))
    return chosen == "sm_90a"


torch.compiler.assume_constant_result(_takes_16_bit)  # type: ignore[no-untyped-call]


def _as_tensor(array: Any) -> Tensor:
    tensor: Tensor = array if isinstance(array, Tensor) else TORCH.from_numpy(array)
    return tensor.detach()


def _align_rows(values: Tensor) -> Tensor:
    """On a GPU, rows that are not aligned would be copied in every call."""
    if not values.is_cuda or values.stride(0) % ALIGNMENT == 0:
        return values
    width = values.shape[1]
    return nn.functional.pad(values, (0, -width % ALIGNMENT))[:, :width]


def _as_scale(number: Any, name: str, device: torch.device) -> Tensor | None:
    if number is None:
        return None
    scale = torch.as_tensor(number, dtype=torch.float32).detach()
    if scale.numel() != 1 or not 0 < scale.item() < math.inf:
        raise wrong_value(name, "be one positive, finite number", number)
    return scale.reshape(()).to(device, copy=True)


def _on_rows(x: Tensor, width: int, run: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a function of dense matrices to the last axis of any tensor."""
    if x.dtype not in (*_16_BIT, torch.float32):
        raise wrong_type("input", "have dtype float16, bfloat16 or float32", x.dtype)
    if x.dim() == 0 or x.shape[-1] != width:
        raise wrong_value("input", f"have shape [..., {width}]", tuple(x.shape))
    kind = "cuda" if x.is_cuda else "cpu"
    if torch.is_autocast_enabled(kind):
        x = x.to(torch.get_autocast_dtype(kind))
    rows = (x.flatten(0, -2) if x.dim() > 1 else x[None]).contiguous()
    if not torch.compiler.is_compiling() and rows.data_ptr() % ALIGNMENT:
        rows = rows.clone()
    result = run(rows)
    return result.view(*x.shape[:-1], result.shape[-1])


class Linear(nn.Module):
    """Stands in for `torch.nn.Linear`. The result has the input's dtype.

    The first four arguments are the fields of a checkpoint's `Layer`.

    Args:
        weight: [out_features, in_features], of tensors or NumPy arrays.
        input_scale: The global scale with which inputs are quantized.
        input_divisor: The same, as a divisor. With neither, each row of an input
            gets a scale of its own.
        quantize_input: By default inputs stay 16-bit on sm_90a, which is the
            only target that allows it, and are quantized elsewhere.
        target: As for `nvfp4.matmul`.
        dtype: What `weight.dtype` says, until `to` or the like changes it. By
            default it is the bias's type, or else float32.
    """

    values: Tensor
    scales: Tensor
    global_scale: Tensor | None
    global_divisor: Tensor | None
    input_scale: Tensor | None
    input_divisor: Tensor | None
    _dtype: torch.dtype | None = None

    def __init__(
        self,
        weight: QuantizedTensor,
        bias: Any = None,
        input_scale: Any = None,
        input_divisor: Any = None,
        *,
        quantize_input: bool | None = None,
        target: str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        expect_quantized(weight, "weight")
        if len(weight.shape) != 2:
            raise ValueError(f"expected weight to be a matrix, but got {weight.shape}")
        if input_scale is not None and input_divisor is not None:
            raise ValueError("expected input_scale or input_divisor, but got both")
        if quantize_input not in (None, False, True):
            need = "be True, False or None"
            raise wrong_type("quantize_input", need, repr(quantize_input))
        if dtype is not None and not getattr(dtype, "is_floating_point", False):
            raise TypeError(f"expected dtype to be a float type, but got {dtype!r}")
        devices.choose(devices.HOST, "sim", target)
        if quantize_input is False and target and not _takes_16_bit(0, target):
            raise ValueError(
                f"expected quantize_input not to be False, since {target} takes no "
                "16-bit inputs"
            )
        self._dtype = dtype
        self.out_features, self.in_features = weight.shape
        self.quantize_input, self.target = quantize_input, target

        # As bytes, these are safe from whatever casts a model's floats.
        values = _as_tensor(weight.values).view(torch.uint8)
        self.register_buffer("values", _align_rows(values))
        self.register_buffer("scales", _as_tensor(weight.scales).view(torch.uint8))
        device = self.values.device
        for name, number in (
            ("global_scale", weight.global_scale),
            ("global_divisor", weight.global_divisor),
            ("input_scale", input_scale),
            ("input_divisor", input_divisor),
        ):
            self.register_buffer(name, _as_scale(number, name, device))

        self.bias: nn.Parameter | None
        self.register_parameter("bias", None)
        if bias is not None:
            bias = _as_tensor(bias).to(device, copy=True)
            if bias.shape != (self.out_features,):
                need = f"have shape {(self.out_features,)}"
                raise wrong_value("bias", need, tuple(bias.shape))
            self.bias = nn.Parameter(bias, requires_grad=False)

    @property
    def weight(self) -> Weight:
        """A view of the buffers, which model code may treat as a tensor."""
        factors = self.global_scale, self.global_divisor
        return Weight(self._float_type(), self.values, self.scales, *factors)

    def _float_type(self) -> torch.dtype:
        return self._dtype or (torch.float32 if self.bias is None else self.bias.dtype)

    def _matrix(self) -> QuantizedTensor:
        """The weight, as no more than a kernel needs."""
        # As attributes, these would take longer to find than to wrap.
        buffers = self._buffers
        return QuantizedTensor(
            buffers["values"],
            buffers["scales"],
            buffers["global_scale"],
            global_divisor=buffers["global_divisor"],
        )

    def forward(self, input: Tensor) -> Tensor:
        return _on_rows(
            input, self.in_features, lambda x: self._project(*self._take(x), x.dtype)
        )

    def _quantizes(self) -> bool:
        if self.quantize_input is None:
            return not _takes_16_bit(self.values.get_device(), self.target)
        return self.quantize_input

    def _take(self, x: Tensor) -> tuple[QuantizedTensor | Tensor, Tensor | None]:
        """The left operand for a matrix of inputs, and any scales of its rows."""
        if x.device != self.values.device:
            raise ValueError(
                f"expected input to be on {self.values.device}, like the weight, "
                f"but its device is {x.device}"
            )
        if not self._quantizes():
            return x if x.dtype in _16_BIT else x.bfloat16(), None
        scale, divisor = self.input_scale, self.input_divisor
        if scale is None and divisor is None:
            return quantize_rows(x, self.target)
        return quantize(x, scale, global_divisor=divisor, target=self.target), None

    def _project(self, lhs: Any, row_scale: Any, dtype: torch.dtype) -> Tensor:
        sides = {"row_scale": row_scale, "bias": self.bias}
        problem = Problem("matmul", (lhs, self._matrix()), sides)
        settings = Settings("matmul", "auto", self.target)
        result: Tensor = matmul.run(settings, problem, dtype, None, None, None)
        return result

    def _load_from_state_dict(
        self, state: dict[str, Any], prefix: str, *others: Any
    ) -> None:
        # Once they are on a GPU, nothing looks at these again.
        scales = state.get(f"{prefix}scales")
        if (
            isinstance(scales, Tensor)
            and scales.is_cpu
            and scales.shape == self.scales.shape
        ):
            rows = [slice(0, self.out_features)]
            expect_no_negative(TORCH.to_numpy(scales), self.in_features, rows)
        super()._load_from_state_dict(state, prefix, *others)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Lets `to`, `half` and the like move the buffers, but not cast them."""

        def convert(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            is_buffer = any(tensor is buffer for buffer in self._buffers.values())
            if is_buffer and result.dtype != tensor.dtype:
                return tensor.to(result.device)
            return result

        sample = fn(self.values.new_empty(0, dtype=self._float_type()))
        if sample.is_floating_point():
            self._dtype = sample.dtype
        super()._apply(convert, recurse)  # type: ignore[no-untyped-call]
        self.values = _align_rows(self.values)
        return self

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, quantize_input={self.quantize_input}"
        )


def share_input_scale(first: Linear, second: Linear) -> bool:
    """Whether one quantized input serves both layers."""

    def describe(layer: Linear) -> list[float | None]:
        scales = layer.input_scale, layer.input_divisor
        return [None if scale is None else scale.item() for scale in scales]

    return describe(first) == describe(second)


class SwiGLU(nn.Module):
    """Computes down_proj(silu(gate_proj(x)) * up_proj(x)) from three `Linear`s.

    Gate and up are one kernel, and take their options from `gate_proj`. If
    `down_proj` quantizes its input with a fixed scale, that kernel does it.
    """

    #: For one that stands in for a model's block: that block's name for `x`, and
    #: the attributes that its formula was read from.
    _input_name = "x"
    _formula_names: tuple[str, ...] = ()

    def __init__(self, gate_proj: Linear, up_proj: Linear, down_proj: Linear) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = gate_proj, up_proj, down_proj
        for name in ("gate_proj", "up_proj", "down_proj"):
            if not isinstance(layer := getattr(self, name), Linear):
                raise TypeError(
                    f"expected {name} to be an nvfp4.nn.Linear, "
                    f"but got {type(layer).__module__}.{type(layer).__name__}"
                )
        shapes = [tuple(x.weight.shape) for x in (gate_proj, up_proj, down_proj)]
        if shapes[0] != shapes[1] or shapes[0][0] != shapes[2][1]:
            need = "have shapes [I, K], [I, K] and [N, I]"
            raise wrong_value("the weights", need, shapes)
        if not share_input_scale(gate_proj, up_proj):
            raise ValueError("expected gate_proj and up_proj to have one input scale")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._formula_names:
            raise AttributeError(
                f"cannot change {name}, since its block has become an nvfp4.nn.SwiGLU; "
                "change it before swap, or skip= the block"
            )
        super().__setattr__(name, value)

    def forward(self, x: Tensor | None = None, **named: Tensor) -> Tensor:
        if x is None:
            x = named.pop(self._input_name, None)
        if x is None or named:
            raise TypeError(f"expected one argument, {self._input_name}")
        return _on_rows(x, self.gate_proj.in_features, self._run)

    def _run(self, x: Tensor) -> Tensor:
        gate, up, down = self.gate_proj, self.up_proj, self.down_proj
        is_fixed = down.input_scale is not None or down.input_divisor is not None
        lhs, row_scale = gate._take(x)
        sides = {"row_scale": row_scale, "gate_bias": gate.bias, "up_bias": up.bias}
        problem = Problem("gated_matmul", (lhs, gate._matrix(), up._matrix()), sides)
        settings = Settings("gated_matmul", "auto", gate.target, activation="silu")
        is_fused = is_fixed and down._quantizes()
        factors = (down.input_scale, down.input_divisor) if is_fused else (None, None)
        dtype = "nvfp4" if is_fused else x.dtype
        hidden = matmul.run(settings, problem, dtype, None, *factors)
        lhs, row_scale = (hidden, None) if is_fused else down._take(hidden)
        return down._project(lhs, row_scale, x.dtype)
