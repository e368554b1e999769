"""Keeps slow builds between test runs, outside the checkout."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path


def cached_build(inputs, build):
    """The directory that `build(directory)` fills for these strings.

    `inputs` must hold everything that the result depends on.
    """
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = hashlib.sha256(repr(list(inputs)).encode()).hexdigest()[:32]
    result = home / "nvfp4" / "test-builds" / digest
    result.parent.mkdir(parents=True, exist_ok=True)
    with result.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            unfinished = result.with_suffix(".partial")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            build(unfinished)
            unfinished.rename(result)
    return result
