"""Writes the region that turns a product's sums into its result."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._formats.global_scale import is_number
from .._programs.source import ELEMENTS
from .._runtime.errors import wrong_type, wrong_value

_CLAMPED = "clamped_swiglu"
_LARGEST = float(np.finfo(np.float32).max)
_LOG2_E = math.log2(math.e)
_FAST = " fastmath<afn,arcp>"
#: A minimax polynomial for log2 Phi(-a), highest power first, for a up to the end.
_TAIL_END = 12.0
_LOG2_TAIL = (
    2.94653837e-05,
    -7.27327715e-04,
    7.91464653e-03,
    -5.31213321e-02,
    -0.459002376,
    -1.15112674,
    -1.0,
)


class Activation(NamedTuple):
    name: str | None
    #: Only a gated product has these.
    limit: float | None = None
    alpha: float | None = None


class _Block:
    """Scalar ops on f32. An operand is the name of a value, or a number."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def define(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def apply(self, op: str, *operands: str | float, flags: str = "") -> str:
        names = [
            x if isinstance(x, str) else self.define(f"arith.constant {x:.9e} : f32")
            for x in operands
        ]
        return self.define(f"{op} {', '.join(names)}{flags} : f32")

    def add(self, x: str, y: str | float) -> str:
        return self.apply("arith.addf", x, y)

    def multiply(self, x: str, y: str | float) -> str:
        return self.apply("arith.mulf", x, y)

    def relu(self, x: str) -> str:
        return self.apply("arith.maximumf", x, 0.0)

    def squared_relu(self, x: str) -> str:
        positive = self.relu(x)
        return self.multiply(positive, positive)

    def gate(self, x: str, factor: str | float) -> str:
        """x / (1 + 2^(factor x)). The approximate instructions lose a few bits."""
        power = self.apply("math.exp2", self.multiply(x, factor), flags=_FAST)
        return self.apply("arith.divf", x, self.add(power, 1.0), flags=_FAST)

    def swish(self, x: str, slope: float = 1.0) -> str:
        """x * sigmoid(slope * x)."""
        return self.gate(x, max(-slope * _LOG2_E, -_LARGEST))

    def gelu(self, x: str) -> str:
        """relu(x) - |x| Phi(-|x|), in under half the instructions that erf takes."""
        size = self.apply("arith.minnumf", self.apply("math.absf", x), _TAIL_END)
        exponent = self.apply("math.fma", size, *_LOG2_TAIL[:2])
        for coefficient in _LOG2_TAIL[2:]:
            exponent = self.apply("math.fma", size, exponent, coefficient)
        tail = self.apply("math.exp2", exponent, flags=_FAST)
        return self.apply(
            "math.fma", self.apply("arith.negf", size), tail, self.relu(x)
        )

    def gelu_tanh(self, x: str) -> str:
        # (1 + tanh(y)) / 2 is sigmoid(2y), which does not cancel for negative y.
        linear = -2 * math.sqrt(2 / math.pi) * _LOG2_E
        square = self.multiply(x, x)
        return self.gate(x, self.apply("math.fma", square, 0.044715 * linear, linear))


_ACTIVATIONS: dict[str | None, Callable[[_Block, str], str]] = {
    None: lambda _, x: x,
    "gelu": _Block.gelu,
    "gelu_tanh": _Block.gelu_tanh,
    "relu": _Block.relu,
    "silu": _Block.swish,
    "squared_relu": _Block.squared_relu,
}


def _take_constant(value: Any, name: str) -> float | None:
    if value is None:
        return None
    if not is_number(value):
        raise wrong_type(name, "be a number", type(value).__name__)
    if not 0 < float(value) <= _LARGEST:
        raise ValueError(f"expected {name} to be positive and finite, but got {value}")
    return float(value)


def take_activation(
    name: str | None, limit: Any, alpha: Any, is_gated: bool
) -> Activation:
    """Checks the arguments, and fills in their defaults."""
    names = [*_ACTIVATIONS, _CLAMPED] if is_gated else list(_ACTIVATIONS)
    if name not in names:
        need = f"be one of {', '.join(map(repr, names))}"
        raise wrong_value("activation", need, repr(name))
    limit, alpha = _take_constant(limit, "limit"), _take_constant(alpha, "alpha")
    if name == _CLAMPED:
        return Activation(name, limit or 7.0, alpha or 1.702)
    if alpha is not None:
        raise ValueError(f"expected alpha only with activation={_CLAMPED!r}")
    return Activation(name, limit)


def is_built_in(activation: Activation, is_gated: bool) -> bool:
    """Whether the op computes this without a region."""
    return activation == Activation("silu" if is_gated else None)


def write(activation: Activation, is_gated: bool, dtypes: Mapping[str, str]) -> str:
    """The region, given the dtype of each side input, or else nothing."""
    name, limit, alpha = activation
    if not dtypes and is_built_in(activation, is_gated):
        return ""
    block, inputs = _Block(), {}
    arguments = ["%gate: f32", "%up: f32"] if is_gated else ["%sum: f32"]
    for side, dtype in dtypes.items():
        arguments.append(f"%{side}: {ELEMENTS[dtype]}")
        widened = f"arith.extf %{side} : {ELEMENTS[dtype]} to f32"
        inputs[side] = f"%{side}" if dtype == "float32" else block.define(widened)

    def add(x: str, side: str) -> str:
        return block.add(x, inputs[side]) if side in inputs else x

    def scale(x: str, side: str) -> str:
        return block.multiply(x, inputs[side]) if side in inputs else x

    if is_gated:
        gate = add(scale("%gate", "row_scale"), "gate_bias")
        up = add(scale("%up", "row_scale"), "up_bias")
        if limit is not None:
            gate = block.apply("arith.minimumf", gate, limit)
            up = block.apply("arith.minimumf", up, limit)
            up = block.apply("arith.maximumf", up, -limit)
        if alpha is None:
            result = block.multiply(_ACTIVATIONS[name](block, gate), up)
        else:
            result = block.multiply(block.swish(gate, alpha), block.add(up, 1.0))
    else:
        result = scale(scale("%sum", "row_scale"), "column_scale")
        result = _ACTIVATIONS[name](block, add(result, "bias"))
    result = add(result, "residual")
    head, tail = f"^bb0({', '.join(arguments)}):", f"nvfp4.yield {result} : f32"
    return "\n".join(["{", head, *block.lines, tail, "}"])
