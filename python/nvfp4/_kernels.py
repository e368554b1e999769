"""Runs the programs that the package writes, compiling each one once."""

from collections.abc import Callable, Hashable

from ._arrays import Array, Home
from ._devices import HOST
from ._program import Function, compile_for

_functions: dict[Hashable, Function] = {}


def run(
    key: Hashable,
    write: Callable[[], str],
    arguments: list[Array],
    home: Home,
    device: str,
    target: str | None,
) -> None:
    """`key` holds all that the text from `write` depends on, or is checked for."""
    library, place = home
    key = key, place, device, target
    try:
        function = _functions[key]
    except (KeyError, TypeError):
        function = None
    if function is None:
        code = compile_for(write().encode(), place, device, target)
        function = _functions[key] = Function(code, 0, device)
    library.note_writes(arguments, function._written)
    if place == HOST:
        function._run_on_host(arguments, home)
    else:
        library.launch(function._native, tuple(arguments), place)
