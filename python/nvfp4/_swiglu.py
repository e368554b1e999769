"""Recognizes a SwiGLU block by what its `forward` does, whatever its names."""

import copy
import operator
from typing import Any

import torch
from torch import fx, nn


def has_hooks(module: nn.Module) -> bool:
    """Whether calling a module does more than its class says."""
    hooks = module._forward_hooks or module._forward_pre_hooks
    return bool(hooks) or "forward" in vars(module)


def _is_silu(node: Any, module: nn.Module) -> bool:
    if node.op == "call_module":
        return type(module.get_submodule(node.target)) is nn.SiLU
    return node.target is nn.functional.silu


def _is_product(node: Any) -> bool:
    return node.target in (operator.mul, torch.mul) and len(node.all_input_nodes) == 2


def find_projections(module: nn.Module) -> tuple[str, str, str] | None:
    """The names of gate, up and down, if it is down(silu(gate(x)) * up(x))."""
    linears = {name for name, x in module.named_children() if type(x) is nn.Linear}
    if len(linears) != 3 or any(map(has_hooks, module.modules())):
        return None
    if any(name.partition(".")[0] not in linears for name in module.state_dict()):
        return None
    try:
        # Tracing may store constants on the module that it is given.
        nodes = list(fx.Tracer().trace(copy.copy(module)).nodes)
    except Exception:  # Its code may raise anything when it meets a proxy.
        return None

    # These are x, the three projections, SiLU, the product and the result.
    if len(nodes) != 7:
        return None
    x, *_, product, down, result = nodes
    if not _is_product(product) or down.args != (product,) or result.args != (down,):
        return None
    factors = product.all_input_nodes
    for silu, up in (factors, factors[::-1]):
        if _is_silu(silu, module):
            (gate,) = silu.all_input_nodes
            names = gate.target, up.target, down.target
            called = {n.target for n in (gate, up, down) if n.op == "call_module"}
            if gate.args == up.args == (x,) and called == linears:
                return names
    return None
