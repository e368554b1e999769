"""What an NVFP4 matmul means, in float64. Uses neither compiler nor simulator."""

from typing import NamedTuple

import numpy as np

#: The relative error of one rounding to each output type, with some slack.
RELATIVE_ERROR = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5}


def minifloat_values(exponent_bits, fraction_bits):
    """The value of every code of a signed format, taking none as special."""
    exponent, fraction = np.divmod(
        np.arange(1 << (exponent_bits + fraction_bits)), 1 << fraction_bits
    )
    significand = (exponent > 0) + fraction / (1 << fraction_bits)
    bias = (1 << (exponent_bits - 1)) - 1
    magnitudes = np.ldexp(significand, np.maximum(exponent, 1) - bias)
    return np.concatenate([magnitudes, -magnitudes])


E2M1 = minifloat_values(2, 1)
E4M3 = minifloat_values(4, 3)
E4M3[[0x7F, 0xFF]] = np.nan


class Operand(NamedTuple):
    #: uint8 [rows, K/2], with even k in the low nibble.
    packed: np.ndarray
    #: e4m3 bytes [rows, K/16].
    scales: np.ndarray

    @classmethod
    def random(cls, rng, rows, k):
        """Any values, with scales in [1/64, 1/2): long sums then fit in f16."""
        return cls(
            rng.integers(256, size=(rows, k // 2), dtype=np.uint8),
            rng.integers(0x08, 0x30, size=(rows, k // 16), dtype=np.uint8),
        )

    def values(self):
        rows, blocks = self.scales.shape
        values = np.empty((rows, blocks * 16))
        values[:, 0::2] = E2M1[self.packed % 16]
        values[:, 1::2] = E2M1[self.packed // 16]
        return values * E4M3[self.scales].repeat(16, axis=1)

    def blocked_scales(self, padding=0):
        return block_scales(self.scales, padding)


def block_scales(scales, padding=0):
    """Lays row-major scales out as [ceil(rows/128), ceil(columns/4), 32, 4, 4]."""
    rows, columns = scales.shape
    shape = ((rows + 127) // 128, (columns + 3) // 4, 32, 4, 4)
    blocked = np.full(shape, padding, scales.dtype)
    r, c = np.ogrid[:rows, :columns]
    blocked[r // 128, c // 4, r % 32, r % 128 // 32, c % 4] = scales
    return blocked


def matmul(lhs, rhs):
    return lhs.values() @ rhs.values().T


def gated_matmul(lhs, gate, up):
    x = matmul(lhs, gate)
    return x * np.exp(-np.logaddexp(0, -x)) * matmul(lhs, up)


def count_mismatches(actual, expected, type_name=None):
    """Counts outputs that f32 sums and one rounding to their type cannot explain."""
    assert actual.shape == expected.shape
    assert np.isfinite(expected).all()
    magnitude = np.abs(expected)
    allowed = RELATIVE_ERROR[type_name or actual.dtype.name] * magnitude
    allowed += 1e-5 * magnitude.max(initial=0) + 1e-7
    return actual.size - np.count_nonzero(np.abs(actual - expected) <= allowed)
