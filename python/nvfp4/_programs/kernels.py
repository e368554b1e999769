"""Keeps the programs that the package writes, so that each is compiled once."""

from collections.abc import Hashable

from .._arrays import Array, Home, Shape
from .._formats.format import NVFP4
from . import source
from .program import Function, compile_for

_functions: dict[Hashable, Function] = {}


def find(key: Hashable) -> Function | None:
    """`key` holds all that `build` is given, and all that was checked on the way."""
    try:
        return _functions.get(key)
    except TypeError:  # An option has the wrong type, which those checks will tell.
        return None


def build(
    key: Hashable, text: str, place: int, device: str, target: str | None
) -> Function:
    code = compile_for(text.encode(), place, device, target)
    function = _functions[key] = Function(code, 0, device)
    return function


def block_scales(scales: Array, shape: Shape, home: Home) -> Array:
    """For a library that cannot rearrange the scales itself."""
    result = home.library.empty(NVFP4.blocked_shape(shape), "uint8", home.place)
    key = text, place = source.block_scales(shape), home.place
    kernel = find(key) or build(key, text, place, "auto", None)
    kernel._run((scales, result), (result,), home)
    return result
