"""The files of a safetensors checkpoint, and the tensors in them."""

import bisect
import copy
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from .._arrays import Shape, numpy_dtype
from .._runtime.errors import wrong_value
from .tensor_file import TensorFile, Version, check_header

_DTYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "BOOL": "bool",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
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


def _read_index(index: Path, content: dict[str, Any]) -> dict[str, Path]:
    shards = content.get("weight_map")
    if not isinstance(shards, dict):
        raise ValueError(f"expected {index} to have a weight_map")
    for name, shard in shards.items():
        # Only the name is judged, since a hub's cache links to files elsewhere.
        path = PurePosixPath(shard) if isinstance(shard, str) else None
        if path is None or path.is_absolute() or ".." in path.parts:
            need = f"put {name} in a file inside its directory"
            raise wrong_value(index, need, repr(shard))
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
    """Tensors by name, from the files as they were when this was made."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or directory {path}")
        self._path = path = path.absolute()
        self.directory = path if path.is_dir() else path.parent
        #: The keys in the metadata of the files, each with a file that has it.
        self.marks: dict[str, Path] = {}
        self._versions: dict[Path, Version] = {}
        #: What is wrong with a shard matters only once it is needed.
        self._faults: dict[Path, OSError | ValueError] = {}
        self._files: dict[Path, TensorFile] = {}
        self._homes: dict[str, Path] = {}
        for file in _find_files(path) if path.is_dir() else [path]:
            if file.suffix == ".json":
                self._add_index(file)
                continue
            self._add_file(file)
            for name in self._open(file).entries:
                if self._homes.setdefault(name, file) != file:
                    raise ValueError(
                        f"{name} is in both {self._homes[name]} and {file}"
                    )
        self.names = sorted(self._homes)

    def _add_index(self, index: Path) -> None:
        self._versions[index] = Version.take(index)
        content = read_json(index)
        self._homes = _read_index(index, content)
        if isinstance(metadata := content.get("metadata"), dict):
            self.marks |= dict.fromkeys(metadata, index)
        for file in set(self._homes.values()):
            self._add_file(file)

    def _add_file(self, path: Path) -> None:
        try:
            if not path.is_file():
                raise FileNotFoundError(f"there is no file {path}")
            self._versions[path] = Version.take(path)
            self.marks |= dict.fromkeys(check_header(path), path)
        except (OSError, ValueError) as error:
            self._faults[path] = error

    def expect_unchanged(self) -> None:
        """Every path still leads to what it did at the start."""
        for path, version in self._versions.items():
            version.expect(path, path)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_files": {}}

    def __contains__(self, name: str) -> bool:
        return name in self._homes

    def under(self, prefix: str) -> list[str]:
        """What follows `prefix` in each name that starts with it."""
        first = bisect.bisect_left(self.names, prefix)
        end = bisect.bisect_right(
            self.names, prefix, first, key=lambda name: name[: len(prefix)]
        )
        return [name[len(prefix) :] for name in self.names[first:end]]

    def _open(self, path: Path) -> TensorFile:
        if path in self._faults:
            raise copy.copy(self._faults[path])
        if path not in self._files:
            self._files[path] = TensorFile(path, self._versions[path])
        return self._files[path]

    def _file_of(self, name: str) -> TensorFile:
        if name not in self._homes:
            raise ValueError(f"{name} is missing from {self._path}")
        try:
            file = self._open(self._homes[name])
        except (OSError, ValueError) as error:
            raise type(error)(f"cannot read {name}: {error}") from None
        if name not in file.entries:
            raise ValueError(
                f"{name} is missing from {self._homes[name]}, where the index puts it"
            )
        return file

    def describe(self, name: str) -> tuple[Shape, str]:
        """A tensor's shape and dtype, from its file's header alone."""
        entry = self._file_of(name).entries[name]
        return entry.shape, _DTYPES.get(entry.dtype, entry.dtype)

    def read(self, name: str) -> Any:
        """A tensor, as a new NumPy array."""
        shape, dtype = self.describe(name)
        if dtype not in _DTYPES.values():
            raise ValueError(f"{name} has an unsupported dtype: {dtype}")
        try:
            data = self._file_of(name).read(name)
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot read {name}: {error}") from None
        return data.view(numpy_dtype(dtype)).reshape(shape)
