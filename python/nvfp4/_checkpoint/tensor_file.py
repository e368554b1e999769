"""One safetensors file, as it was at one moment."""

import json
import os
import time
import weakref
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Shape
from .._runtime.process import open_descriptor

#: File times move in steps, which are shorter than this many seconds.
_CLOCK_STEP = 0.02


class Version(NamedTuple):
    """Tells a file from another at its path, and from itself once it is rewritten."""

    inode: int
    size: int
    modified: int
    #: A program can set `modified` back, but not this.
    changed: int
    links: int

    @classmethod
    def of(cls, file: Path | int) -> Self:
        x = os.stat(file)
        return cls(x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns, x.st_nlink)

    @classmethod
    def take(cls, path: Path) -> Self:
        """As `of`, but waits until a further write is sure to get a later time."""
        version = cls.of(path)
        if 0 <= (age := time.time() - version.changed / 1e9) < _CLOCK_STEP:
            time.sleep(_CLOCK_STEP - age)
        return version

    def expect(self, file: Path | int, path: Path) -> None:
        now = self.of(file)
        # A file that loses or gains a name gets a new time, but keeps its bytes.
        if now.links != self.links:
            now = now._replace(changed=self.changed, links=self.links)
        if now != self:
            raise ValueError(
                f"{path} has changed since the checkpoint was opened; open it again"
            )


def check_header(path: Path) -> dict[str, str]:
    """Has the library check a file's header, and returns its metadata."""
    try:
        import safetensors
    except ImportError:
        raise ImportError(
            "reading checkpoints needs: pip install 'nvfp4[checkpoints]'"
        ) from None
    try:
        # A mapping would crash the process if the file were cut short.
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            return file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, or is not a safetensors file: {error}"
        ) from None


class Entry(NamedTuple):
    shape: Shape
    #: As safetensors spells it.
    dtype: str
    start: int
    end: int


class TensorFile:
    """A version whose header was checked. All is read through one descriptor.

    The library's own reader cannot give float8 to NumPy.
    """

    def __init__(self, path: Path, version: Version) -> None:
        self._path, self._version = path, version
        self._descriptor = open_descriptor(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        size = int.from_bytes(self._read(0, 8).tobytes(), "little")
        header = json.loads(self._read(8, 8 + size).tobytes())
        header.pop("__metadata__", None)
        self.entries = {
            name: Entry(
                tuple(x["shape"]),
                x["dtype"],
                *(8 + size + n for n in x["data_offsets"]),
            )
            for name, x in header.items()
        }

    def _read(self, start: int, end: int) -> Any:
        data = np.empty(end - start, np.uint8)
        rest = data.data
        while rest and (count := os.preadv(self._descriptor, [rest], end - len(rest))):
            rest = rest[count:]
        self._version.expect(self._descriptor, self._path)
        if rest:
            raise ValueError(f"{self._path} ends too early")
        return data

    def read(self, name: str) -> Any:
        """A tensor's bytes."""
        return self._read(self.entries[name].start, self.entries[name].end)
