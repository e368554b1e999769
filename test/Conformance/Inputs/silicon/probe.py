"""What the probes share."""

import hashlib
from typing import NamedTuple

import numpy as np

HEADER = ".version 8.5\n.target sm_90a\n.address_size 64\n"


class Approximate(NamedTuple):
    """A result that need only be close to the recorded one."""

    values: np.ndarray
    relative: float
    absolute: float


def noise(seed, count, dtype=np.uint8):
    """Random bits that no library version can change."""
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(hashlib.shake_128(repr(seed).encode()).digest(size), dtype)
