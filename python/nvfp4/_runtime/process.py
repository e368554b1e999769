"""What we take from the process that hosts us: paths and file descriptors."""

import contextlib
import fcntl
import functools
import os


@functools.cache
def _anchor(path: str) -> str:
    with contextlib.suppress(FileNotFoundError):  # The directory may be deleted.
        return os.path.join(os.getcwd(), path)
    return path


def absolute(path: str) -> str:
    """A relative path keeps the meaning that it had when it was first seen."""
    return path if os.path.isabs(path) else _anchor(path)


def path_from_environment(name: str) -> str:
    """The absolute path that a variable holds, or "" if it is not set."""
    value = os.environ.get(name, "")
    return value and absolute(os.path.expanduser(value))


def driver_from_environment() -> str:
    """A name with no directory is for the dynamic loader to look up."""
    value = os.environ.get("NVFP4_DRIVER", "")
    return path_from_environment("NVFP4_DRIVER") if os.sep in value else value


def above_standard_streams(descriptor: int) -> int:
    """Moves a new descriptor off the number of a standard stream that is closed.

    There, it would get what the host prints, or be replaced in a child.
    """
    if descriptor > 2:
        return descriptor
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


def open_descriptor(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for `open`, with that move."""
    return above_standard_streams(os.open(path, flags, 0o666))


# The host may change its directory before any of these is needed.
for _name in ("CUDA_ROOT", "NVFP4_CACHE_DIR", "NVFP4_SIM_TRACE", "XDG_CACHE_HOME"):
    path_from_environment(_name)
driver_from_environment()
