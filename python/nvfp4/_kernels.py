"""Runs the programs that the package writes, compiling each one once."""

from collections.abc import Hashable, Sequence

from ._arrays import Array, Home
from ._devices import HOST
from ._program import Function, compile_for

_functions: dict[Hashable, Function] = {}


def find(key: Hashable) -> Function | None:
    """`key` holds all that `build` is given, and all that was checked on the way."""
    try:
        return _functions.get(key)
    except TypeError:  # An option has the wrong type, which those checks will tell.
        return None


def build(
    key: Hashable, source: str, place: int, device: str, target: str | None
) -> Function:
    code = compile_for(source.encode(), place, device, target)
    function = _functions[key] = Function(code, 0, device)
    return function


def run(
    function: Function,
    arguments: tuple[Array, ...],
    written: Sequence[Array],
    home: Home,
) -> None:
    library, place = home
    library.note_writes(arguments, written)
    if place == HOST:
        function._run_on_host(arguments, home)
    else:
        library.launch(function._native, arguments, place)
