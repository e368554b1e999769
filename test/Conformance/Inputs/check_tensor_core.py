"""Checks the bits of one block-scaled MMA against the model in exact arithmetic."""

import math
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
from cuda_driver import Driver
from nvfp4_reference import E2M1, E4M3

M, N = 128, 32
NAN = 0x7FFFFFFF
RECORD = np.dtype(
    [(name, "u1", 32) for name in ("a", "b")]
    + [(name, "u1", (4, 4)) for name in ("a_scales", "b_scales")]
    + [("d", "f4", N)]
)
CODES = np.arange(256)
#: Values and exponents by code, the descriptor bit, codes to try, and the NaN code.
SCALE_TYPES = {
    "ue4m3": (E4M3, np.maximum(CODES >> 3, 1) - 7, 0, range(0x7F), 0x7F),
    "ue8m0": (
        [*np.ldexp(1.0, CODES[:-1] - 127), np.nan],
        CODES - 127,
        1,
        range(107, 147),
        0xFF,
    ),
}


def truncate(value, exponent):
    """Rounds toward zero to a multiple of 2**exponent."""
    unit = Fraction(2) ** int(exponent)
    return math.trunc(Fraction(value) / unit) * unit


def exponent_of(value):
    return max(math.frexp(value)[1] - 1, -126) if value else -126


def model(old, terms, exponents):
    if not np.isfinite(old + terms.sum()):
        return old + terms.sum()
    top = max([*exponents, exponent_of(old)])
    total = sum(truncate(term, top - 35) for term in [old, *terms])
    return float(truncate(total, exponent_of(total) - 23))


def check(driver, kernel, name, negate):
    values, exponents, type_bit, codes, nan_code = SCALE_TYPES[name]
    rng = np.random.default_rng(3)
    a, b = rng.integers(256, size=(2, M, 32), dtype="u1")
    a_codes, b_codes = rng.choice(codes, (2, M, 4))
    a_codes[5, 2] = b_codes[7, 0] = nan_code
    a_codes[6], a[5], a[8] = codes[0], 0, 0
    old = np.float32(np.ldexp(rng.normal(size=(M, N)), rng.integers(-40, 50, (M, N))))
    old[:, :6] = [0, -0.0, np.inf, np.nan, 1e-42, np.finfo("f4").max]

    records = np.zeros(M, RECORD)
    records["a"], records["b"], records["d"] = a, b, old
    records["a_scales"] = np.tile(a_codes.reshape(4, 32, 4).swapaxes(0, 1), (4, 1, 1))
    records["b_scales"][:, 0] = np.tile(b_codes[:N], (4, 1))
    buffer = driver.buffer(records)
    descriptor = (
        1 << 7 | 1 << 10 | negate << 13 | N >> 3 << 17 | type_bit << 23 | 1 << 27
    )
    driver.launch(kernel, [buffer, np.uint32(descriptor)], block=M)

    x, y = (E2M1[np.dstack([v & 15, v >> 4])].reshape(M, 4, 16) for v in (a, b))
    scales = np.take(values, a_codes)[:, None] * np.take(values, b_codes)[None, :N]
    terms = np.einsum("ibk,jbk->ijb", x, y[:N]) * scales * (-1) ** negate
    tops = exponents[a_codes][:, None] + exponents[b_codes][None, :N]
    expected = np.float32(
        [
            model(float(old[at]), terms[at], tops[at][scales[at] != 0])
            for at in np.ndindex(M, N)
        ]
    ).reshape(M, N)
    bits = np.where(np.isnan(expected), NAN, expected.view("u4"))
    wrong = np.count_nonzero(buffer.read()["d"].view("u4") != bits)
    print(f"{name}: {wrong} of {M * N} differ from the model")


def main(path):
    driver = Driver(path)
    kernel = driver.kernel(Path(__file__).with_name("one_mma.ptx").read_text())
    check(driver, kernel, "ue4m3", negate=False)
    check(driver, kernel, "ue4m3", negate=True)
    check(driver, kernel, "ue8m0", negate=True)


if __name__ == "__main__":
    main(sys.argv[1])
