"""Runs the functions of extreme-scales.mlir: FILE-PREFIX RUN-COMMAND..."""

import subprocess
import sys

import numpy as np

prefix, *run = sys.argv[1:]
#: The bytes of the values and of the scales, and the number that they stand for.
LARGE, SMALL, ZERO = (0x77, 0x7E, 2688), (0x11, 0x01, 2**-10), (0, 0x38, 0)


def check(function, element, scales, expected):
    arrays = [np.full((8, 32), element[0], "u1"), np.full((8, 4), element[1], "u1")]
    flags = [f"--function={function}", f"--output={2 + len(scales)}={prefix}.npy"]
    for number, array in enumerate([*arrays, *map(np.float32, scales)]):
        np.save(f"{prefix}{number}.npy", array)
        flags.append(f"--input={number}={prefix}{number}.npy")
    subprocess.run([*run, *flags, "--check"], check=True)
    np.testing.assert_allclose(np.load(f"{prefix}.npy"), expected, rtol=1e-6)


for element, (p, q, r, t) in [
    (LARGE, (1, 1, 2e19, 2e19)),
    (LARGE, (1e-22, 1e-23, 1, 1)),
    (LARGE, (1e30, 1e30, 1e31, 1e31)),
    (LARGE, (1e-30, 1e-30, 1e-29, 1e-29)),
    (SMALL, (1e21, -1e21, 1, 1)),
    (SMALL, (1, 1, 1e-21, 1e-21)),
    (ZERO, (1e30, 1e30, 1, 1)),
]:
    check("matmul", element, (p, q, r, t), 64 * element[2] ** 2 * p * q / (r * t))
for element, (p, r) in [(SMALL, (1e30, 1e-11)), (LARGE, (1e-20, 1e21))]:
    check("dequantize", element, (p, r), element[2] * p / r)
