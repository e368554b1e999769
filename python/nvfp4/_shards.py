"""The files of a safetensors checkpoint, and the tensors in them."""

import bisect
import functools
import json
import math
import re
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ._arrays import Shape, numpy_dtype

#: The library cannot give these to NumPy, so they are read as bytes.
_FLOAT8 = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
}
_DTYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "BOOL": "bool",
    **_FLOAT8,
}


def read_json(path: Path) -> dict[str, Any]:
    try:
        # From bytes, this finds the encoding and drops a byte order mark.
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"expected {path} to hold a JSON object")
    return content


class _File:
    """One safetensors file. The library checks its header when it is opened."""

    def __init__(self, path: Path) -> None:
        try:
            import safetensors
        except ImportError:
            raise ImportError(
                "reading checkpoints needs: pip install 'nvfp4[checkpoints]'"
            ) from None
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        self._path = path
        try:
            # A mapping would crash the process if the file were cut short.
            self.handle = safetensors.safe_open(path, "numpy", backend="pread")
        except safetensors.SafetensorError as error:
            raise ValueError(
                f"{path} is damaged, or is not a safetensors file: {error}"
            ) from None
        self.names = frozenset(self.handle.keys())

    @functools.cached_property
    def _starts(self) -> dict[str, int]:
        with self._path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(size))
        return {name: 8 + size + header[name]["data_offsets"][0] for name in self.names}

    def read_bytes(self, name: str, shape: Shape) -> Any:
        data = np.fromfile(
            self._path, np.uint8, math.prod(shape), offset=self._starts[name]
        )
        return data.reshape(shape)


def _read_index(index: Path) -> dict[str, Path]:
    shards = read_json(index).get("weight_map")
    if not isinstance(shards, dict):
        raise ValueError(f"expected {index} to have a weight_map")
    for name, shard in shards.items():
        # Only the name is judged, since a hub's cache links to files elsewhere.
        path = PurePosixPath(shard) if isinstance(shard, str) else None
        if path is None or path.is_absolute() or ".." in path.parts:
            raise ValueError(
                f"expected {index} to put {name} in a file inside its directory, "
                f"but got {shard!r}"
            )
    return {name: index.parent / shard for name, shard in shards.items()}


def _find_files(directory: Path) -> list[Path]:
    """One index, or else the files that together hold the tensors."""
    for name in ("model.safetensors", "model.safetensors.index.json"):
        if (directory / name).exists():
            return [directory / name]
    indexes = sorted(directory.glob("*.safetensors.index.json"))
    if len(indexes) > 1:
        raise ValueError(f"{directory} has several indexes; give the path of one")
    files = indexes or sorted(directory.glob("*.safetensors"))
    if not files:
        raise FileNotFoundError(f"there is no safetensors file in {directory}")
    for file in files:
        series = re.search(r"-of-(\d+)\.safetensors$", file.name)
        if series and sum(series[0] in other.name for other in files) < int(series[1]):
            raise FileNotFoundError(
                f"some of the shards that go with {file} are missing"
            )
    return files


class Shards:
    """Tensors by name. With an index, a file is opened when it is first needed."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or directory {path}")
        self._path = path
        self.directory = path if path.is_dir() else path.parent
        self._files: dict[Path, _File] = {}
        self._homes: dict[str, Path] = {}
        for file in _find_files(path) if path.is_dir() else [path]:
            if file.suffix == ".json":
                self._homes = _read_index(file)
                continue
            for name in self._open(file).names:
                if self._homes.setdefault(name, file) != file:
                    raise ValueError(
                        f"{name} is in both {self._homes[name]} and {file}"
                    )
        self.names = sorted(self._homes)

    def __contains__(self, name: str) -> bool:
        return name in self._homes

    def under(self, prefix: str) -> list[str]:
        """What follows `prefix` in each name that starts with it."""
        first = bisect.bisect_left(self.names, prefix)
        end = bisect.bisect_right(
            self.names, prefix, first, key=lambda name: name[: len(prefix)]
        )
        return [name[len(prefix) :] for name in self.names[first:end]]

    def _open(self, path: Path) -> _File:
        if path not in self._files:
            self._files[path] = _File(path)
        return self._files[path]

    def _file_of(self, name: str) -> _File:
        if name not in self._homes:
            raise ValueError(f"{name} is missing from {self._path}")
        try:
            file = self._open(self._homes[name])
        except (OSError, ValueError) as error:
            raise type(error)(f"cannot read {name}: {error}") from None
        if name not in file.names:
            raise ValueError(
                f"{name} is missing from {self._homes[name]}, where the index puts it"
            )
        return file

    def metadata(self, name: str) -> dict[str, str]:
        """That of the file which holds a tensor."""
        return self._file_of(name).handle.metadata() or {}

    def describe(self, name: str) -> tuple[Shape, str]:
        """A tensor's shape and dtype, from its file's header alone."""
        entry = self._file_of(name).handle.get_slice(name)
        return tuple(entry.get_shape()), _DTYPES.get(code := entry.get_dtype(), code)

    def read(self, name: str) -> Any:
        """A tensor, as a new NumPy array."""
        from safetensors import SafetensorError

        shape, dtype = self.describe(name)
        if dtype not in _DTYPES.values():
            raise ValueError(f"{name} has an unsupported dtype: {dtype}")
        # This also makes bfloat16 known to NumPy, for the library.
        wanted, file = numpy_dtype(dtype), self._file_of(name)
        try:
            if dtype in _FLOAT8.values():
                return file.read_bytes(name, shape).view(wanted)
            return file.handle.get_tensor(name)
        except (SafetensorError, LookupError, OSError, ValueError) as error:
            raise ValueError(
                f"cannot read {name} from {self._homes[name]}: {error}"
            ) from None
