"""Passes .npy files, good and bad, through nvfp4-run: DIRECTORY"""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
from nvfp4_reference import Operand, block_scales, count_mismatches, matmul

DIRECTORY = Path(sys.argv[1])
NAMES = ("lhs", "lhs_scales", "rhs", "rhs_scales", "out")


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def run(*flags, **inputs):
    """Returns what was printed, and if the run succeeds, every argument."""
    command = ["nvfp4-run", DIRECTORY / "x.mlir", "--device=sim", *flags]
    command += [f"--output={name}={DIRECTORY / name}.npy" for name in NAMES]
    for name, contents in inputs.items():
        (DIRECTORY / f"{name} é.npy").write_bytes(contents)
        command.append(f"--input={name}={DIRECTORY / name} é.npy")
    result = subprocess.run(command, text=True, capture_output=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    if result.returncode:
        return result.stderr, None
    return result.stdout, {name: np.load(DIRECTORY / f"{name}.npy") for name in NAMES}


def unblocked(blocked, rows):
    """Also checks that the padding, and only the padding, is NaN."""
    scales = blocked.transpose(0, 3, 2, 1, 4).reshape(-1, 8)[:rows, :6]
    assert scales.min() >= 0x08 and scales.max() < 0x30
    np.testing.assert_array_equal(block_scales(scales, 0x7F), blocked)
    return scales


# NumPy agrees with a run on random inputs.
_, first = run("--size=m=130", "--check")
lhs = Operand(first["lhs"], unblocked(first["lhs_scales"], 130))
rhs = Operand(first["rhs"], unblocked(first["rhs_scales"], 5))
assert len(np.unique(lhs.packed)) == 256
assert count_mismatches(first["out"], matmul(lhs, rhs), "bfloat16") == 0

# The same arrays saved in other ways give the same result, and the sizes.
log, again = run(
    "--seed=7",
    lhs=saved(np.asfortranarray(first["lhs"]), (2, 0)),
    lhs_scales=saved(np.asfortranarray(first["lhs_scales"]).view("V1"), (3, 0)),
    rhs=saved(first["rhs"].view(np.int8)),
    rhs_scales=saved(first["rhs_scales"]),
)
assert again, log
np.testing.assert_array_equal(again["out"], first["out"])

good = saved(first["lhs"])
for contents, message in [
    (b"", "not a .npy file"),
    (good[:6] + b"\x09" + good[7:], "version 9 of .npy is unknown"),
    (good[:40], "header is malformed"),
    (good[:-1], "cut short: it has 6239 of 6240 bytes"),
    (good.replace(b"(130, 48), }" + b" " * 18, b"(%d, 48), }  " % 2**62), "too large"),
    (saved(np.zeros(3, [("x", "u1")])), "not plain numbers"),
    (
        saved(np.zeros((130, 48), np.float32)),
        "expected i8 elements, as uint8, but got '<f4'",
    ),
    (saved(first["lhs"][:, :32]), "expected shape [130, 48], but got [130, 32]"),
]:
    log, result = run(lhs=contents)
    assert result is None and message in log and "lhs é.npy" in log, log

# An argument that nothing writes comes back as it was read.
(DIRECTORY / "x.mlir").write_text("func.func @f(%x: memref<2x3xf32>) { return }")
NAMES = ("arg0",)
numbers = np.arange(6, dtype=np.float32).reshape(2, 3)
log, result = run(arg0=saved(np.asfortranarray(numbers.astype(">f4"))))
np.testing.assert_array_equal(result["arg0"], numbers)
