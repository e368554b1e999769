"""Recognizes a SwiGLU block by what its `forward` does, whatever its names.

One trace shows one path. So code is traced only if it has no other: it holds no
jump, stores nothing, and can read no setting of the block or of the process.
"""

import dis
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import torch
from torch import nn

from .._torch.modules import Linear, SwiGLU
from .inspection import has_hooks, own_attributes

_ROLES = "gate_proj", "up_proj", "down_proj"
#: The instructions of calls, products and local variables.
_STRAIGHT = re.compile(
    r"(LOAD|STORE)_FAST\w*|LOAD_(ATTR|METHOD|GLOBAL|CONST)|BINARY_OP|PUSH_NULL"
    r"|PRECALL|KW_NAMES|CALL|CALL_KW|RESUME|NOP|RETURN_VALUE"
)
_OPERATIONS: dict[Any, str] = {nn.functional.silu: "silu", torch.mul: "product"}
#: All that traced code may name inside PyTorch's modules.
_TORCH_NAMES = {"nn", "functional", "silu", "mul"}
#: The methods of a block that a `SwiGLU` has its own form of.
_REPLACED = {"__init__", "forward", "extra_repr", "__dict__", "__weakref__"}


@dataclass(frozen=True)
class _Term:
    """A symbolic tensor: the input, SiLU, a product, or a layer's result."""

    operation: str
    operands: tuple["_Term", ...] = ()

    def __mul__(self, other: "_Term") -> "_Term":
        return _Term("product", (self, other))

    @classmethod
    def __torch_function__(
        cls, function: Any, _: Any, args: tuple["_Term", ...], kwargs: Any = None
    ) -> "_Term":
        if set(kwargs or ()) - {"inplace"}:
            raise TypeError("an option changes the formula")
        return _Term(_OPERATIONS[function], args)


def _expect_straight(function: Any) -> None:
    if function in _OPERATIONS:
        return
    if not isinstance(function, FunctionType):
        raise TypeError("this is no plain function")
    for parameter in inspect.signature(function).parameters.values():
        is_optional = parameter.default is not parameter.empty
        if is_optional or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError("a caller may pass more")
    is_in_torch = False
    for instruction in dis.get_instructions(function):
        kind, name = instruction.opname, instruction.argval
        if not _STRAIGHT.fullmatch(kind):
            raise TypeError("the code may take another path")
        if kind == "LOAD_GLOBAL":
            value = function.__globals__[name]
            is_in_torch = isinstance(value, ModuleType)
            if value not in (torch, nn, nn.functional):
                # Under another name than its own, a function is a setting.
                if value.__name__ != name:
                    raise TypeError("a global variable may change")
                _expect_straight(value)
        elif kind not in ("LOAD_ATTR", "LOAD_METHOD"):
            is_in_torch = False
        elif name.startswith("__") or (is_in_torch and name not in _TORCH_NAMES):
            raise TypeError("the code reads a setting")


class _Tracer:
    """Stands for `self`. It has a module's layers and functions, but no data."""

    def __init__(self, module: nn.Module, used: list[str]) -> None:
        self.__module, self.__used = module, used

    def __getattr__(self, name: str) -> Callable[..., _Term]:
        value: Callable[..., _Term] = getattr(self.__module, name)
        self.__used.append(name)
        if type(value) is nn.Linear:
            return lambda input: _Term(f".{name}", (input,))
        if isinstance(value, nn.Module):
            return partial(_trace, value, None)
        _expect_straight(value)
        return value


def _trace(module: nn.Module, used: list[str] | None, x: _Term) -> _Term:
    """Without a list to note them in, `forward` may read no attribute."""
    if has_hooks(module) or type(module).__call__ is not nn.Module.__call__:
        raise TypeError("a call does more than forward")
    if type(module) is nn.SiLU:
        return _Term("silu", (x,))
    forward: Any = type(module).forward
    _expect_straight(forward)
    result: _Term = forward(None if used is None else _Tracer(module, used), x)
    return result


class Block(NamedTuple):
    """A module that computes down(silu(gate(x)) * up(x)), and does nothing else."""

    module: nn.Module
    #: The names of gate, up and down.
    projections: tuple[str, ...]
    #: The attributes that `forward` reads.
    used: tuple[str, ...]

    def replace(self, layers: list[Linear]) -> SwiGLU:
        """A `SwiGLU` that has the block's attributes too, for code that reads them."""
        new = SwiGLU(*layers).train(self.module.training)
        kept = _attributes(self.module)
        kept |= zip(self.projections, layers, strict=True)
        vars(new).update({name: x for name, x in kept.items() if name not in _ROLES})
        new._input_name = next(iter(inspect.signature(self.module.forward).parameters))
        new._formula_names = tuple(name for name in self.used if name not in _ROLES)
        return new


def _attributes(module: nn.Module) -> dict[str, Any]:
    """What a block has beyond `nn.Module`, from its classes, itself and its parts."""
    found: dict[str, Any] = {}
    for kind in reversed(type(module).__mro__):
        if kind not in nn.Module.__mro__:
            found |= {
                name: value
                for name, value in vars(kind).items()
                if name not in _REPLACED
                and (not name.startswith("__") or isinstance(value, FunctionType))
            }
    parts = module._modules, module._parameters, module._buffers
    return found | own_attributes(module) | {k: x for p in parts for k, x in p.items()}


def _find_projections(result: _Term, x: _Term) -> tuple[str, ...] | None:
    match result:
        case _Term(down, (_Term("product", factors),)):
            for order in (factors, factors[::-1]):
                match order:
                    case (_Term("silu", (_Term(gate, inner),)), _Term(up, outer)):
                        if inner == outer == (x,):
                            return tuple(n.removeprefix(".") for n in (gate, up, down))
    return None


def find_block(module: nn.Module) -> Block | None:
    """The module as a `Block`, if a `SwiGLU` can take its place with nothing lost."""
    linears = {name for name, x in module._modules.items() if type(x) is nn.Linear}
    if len(linears) != 3:
        return None
    used: list[str] = []
    x = _Term("input")
    try:
        names = _find_projections(_trace(module, used, x), x)
    except Exception:  # Its code may raise anything when it meets a symbol.
        return None
    if names is None or set(names) != linears:
        return None

    held = *module.named_parameters(), *module.named_buffers()
    if any(name.partition(".")[0] not in linears for name, _ in held):
        return None
    if module._state_dict_hooks or module._load_state_dict_pre_hooks:
        return None
    roles = dict(zip(_ROLES, names, strict=True))
    for name, value in _attributes(module).items():
        is_method = hasattr(value, "__get__") and name not in vars(module)
        if is_method or roles.get(name, name) != name or hasattr(SwiGLU, name):
            return None
    return Block(module, names, tuple(used))
