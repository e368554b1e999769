"""Compiled programs, and calls to their functions."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import _devices, _host
from ._arrays import NUMPY, SCALE_DTYPES, VALUE_DTYPES, Home, take
from ._compiler import Code, compile_source, load
from ._devices import HOST

#: What may stand for each of MLIR's element types.
_DTYPES = {
    "i8": VALUE_DTYPES,
    "f8E4M3FN": SCALE_DTYPES,
    "f4E2M1FN": ("float4_e2m1fn", "uint8"),
    "bf16": ("bfloat16",),
    **{f"f{bits}": (f"float{bits}",) for bits in (16, 32, 64)},
    **{f"i{bits}": (f"int{bits}", f"uint{bits}") for bits in (16, 32, 64)},
    **{f"si{bits}": (f"int{bits}",) for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": (f"uint{bits}",) for bits in (8, 16, 32, 64)},
}


def _take_integer(value: Any, name: str, element: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(
            f"expected {name} to be an integer, but got {type(value).__name__}"
        ) from None
    limit = 2**31 if element == "i32" else 2**63
    if not -limit <= number < limit:
        raise ValueError(f"expected {name} to fit in {element}, but got {number}")
    return number


class Function:
    """A public function of a `Program`.

    It takes an array for each memref or tensor and an integer for each scalar,
    then an array for each tensor result. It writes its outputs in place.
    """

    def __init__(self, code: Code, index: int, device: str) -> None:
        self._code, self._index, self._device = code, index, device
        self._native = load(code)[index]
        self._parameters = [
            (t.name, t.element, t.is_array, t.is_written) for t in self._native.types
        ]
        self._written = [i for i, x in enumerate(self._parameters) if x[3]]

    def __repr__(self) -> str:
        names = ", ".join(parameter[0] for parameter in self._parameters)
        return f"{self._native.name}({names})"

    def __call__(self, *arguments: Any) -> None:
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"{self!r} takes {len(self._parameters)} arguments, "
                f"but got {len(arguments)}"
            )
        taken, home = [], None
        for value, parameter in zip(arguments, self._parameters, strict=True):
            name, element, is_array, is_written = parameter
            if is_array:
                dtypes = _DTYPES.get(element, ("uint8",))
                value, _, _, home = take(value, name, dtypes, home, is_written)
            else:
                value = _take_integer(value, name, element)
            taken.append(value)
        library, place = home = home or (NUMPY, HOST)
        library.note_writes(taken, [taken[i] for i in self._written])
        if place == HOST:
            self._run_on_host(taken, home)
        else:
            _devices.choose(place, self._device, self._code.target)
            library.launch(self._native, tuple(taken), place)

    def _run_on_host(self, arguments: Sequence[Any], home: Home) -> None:
        gpu = _devices.choose(HOST, self._device, self._code.target)
        views = [x if isinstance(x, int) else home[0].to_numpy(x) for x in arguments]
        _host.run(self._code, self._index, views, gpu)


class Program(Mapping[str, Function]):
    """The public functions of a module, by name. They are attributes, too."""

    def __init__(self, code: Code, device: str) -> None:
        self._functions = {
            function.name: Function(code, index, device)
            for index, function in enumerate(load(code))
        }

    def __getitem__(self, name: str) -> Function:
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(
                f"the program has no function {name!r}, only {list(functions)}"
            )
        return functions[name]

    def __repr__(self) -> str:
        return f"Program({', '.join(map(repr, self._functions.values()))})"


def compile_for(source: bytes, place: int, device: str, target: str | None) -> Code:
    gpu = _devices.choose(place, device, target)
    return compile_source(source, target, target or _devices.target_of(gpu))


def compile(
    source: str | bytes, *, device: str = "auto", target: str | None = None
) -> Program:
    """Compiles MLIR text or bytecode, or finds the result in the cache.

    `device` and `target` are as for `matmul`. A ValueError holds the diagnostics.
    """
    if not isinstance(source, str | bytes):
        raise TypeError(
            f"expected source to be str or bytes, but got {type(source).__name__}"
        )
    encoded = source.encode() if isinstance(source, str) else source
    return Program(compile_for(encoded, HOST, device, target), device)
