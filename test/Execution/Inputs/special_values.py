"""Runs chosen operands through nvfp4-run: DIRECTORY COMMAND..."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from nvfp4_reference import Operand

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "benchmarks"))
import workloads

DIRECTORY, COMMAND = Path(sys.argv[1]), sys.argv[2:]
ONE, TWO, LARGEST, NAN = 0x38, 0x40, 0x7E, 0x7F


def filled(rows, k, values=0x22, scale=ONE):
    """By default, every element is 1."""
    return Operand(
        np.full((rows, k // 2), values, np.uint8),
        np.full((rows, k // 16), scale, np.uint8),
    )


#: Every scale that is a number, with every value.
EVERY_ELEMENT = Operand(
    np.tile(np.arange(0x10, 0x100, 0x22, dtype=np.uint8), (NAN, 2)),
    np.repeat(np.arange(NAN, dtype=np.uint8), 2).reshape(NAN, 2),
)


def run(kind, element="f16", lhs_type="nvfp4", **operands):
    lhs, rhs, *_ = operands.values()
    rows = len(lhs.packed if isinstance(lhs, Operand) else lhs)
    shape = rows, len(rhs.packed), 2 * rhs.packed.shape[1]
    program = workloads.program(kind, [shape], element, lhs=lhs_type)
    flags = ["--check", f"--output=out={DIRECTORY}/out.npy"]
    for name, operand in operands.items():
        files = {name: operand}
        if isinstance(operand, Operand):
            scales = operand.blocked_scales(NAN)
            files = {name: operand.packed, f"{name}_scales": scales}
        for argument, array in files.items():
            np.save(DIRECTORY / argument, array)
            flags.append(f"--input={argument}={DIRECTORY / argument}.npy")
    subprocess.run([*COMMAND, "-", *flags], input=program, text=True, check=True)
    return np.load(DIRECTORY / "out.npy")


def padding_and_the_last_block():
    for k in (96, 112, 176):
        lhs = filled(2, k)
        lhs.scales[:, -1] = TWO
        assert (run("matmul", lhs=lhs, rhs=filled(8, k)) == k + 16).all()


def a_nan_scale_spoils_only_its_row_or_column():
    lhs, rhs = filled(130, 320), filled(70, 320)
    lhs.scales[129, 19] = NAN
    rhs.scales[5, 0] = NAN
    rhs.packed[5, :8] = 0
    want = np.full((130, 70), 320.0)
    want[129, :] = want[:, 5] = np.nan
    np.testing.assert_array_equal(run("matmul", lhs=lhs, rhs=rhs), want)


def overflow_gives_infinity():
    lhs, rhs = filled(3, 64, 0x77, LARGEST), filled(2, 64, 0x77)
    lhs.packed[1] = 0xFF
    lhs.scales[2] = ONE
    want = np.repeat([[np.inf], [-np.inf], [36 * 64]], 2, axis=1)
    np.testing.assert_array_equal(run("matmul", lhs=lhs, rhs=rhs), want)


def an_extreme_gate_gives_no_nan():
    gate, up = filled(2, 64, 0x77, LARGEST), filled(2, 64, 0x11, 0x08)
    gate.packed[1] = 0xFF
    # The gates are 172032, beyond f16, and its negative. Each up is 1/4.
    up.packed[:, 16:] = 0
    got = run("gated", lhs=filled(1, 64), gate=gate, up=up)
    np.testing.assert_array_equal(got, [[172032 / 4, 0]])


def every_element_is_decoded_exactly():
    codes = 2 * np.eye(32, dtype=np.uint8)
    identity = filled(32, 32, codes[:, 0::2] | codes[:, 1::2] << 4)
    want = EVERY_ELEMENT.values()
    np.testing.assert_array_equal(run("matmul", lhs=EVERY_ELEMENT, rhs=identity), want)
    np.testing.assert_array_equal(
        run("matmul", lhs=identity, rhs=EVERY_ELEMENT), want.T
    )


if __name__ == "__main__":
    padding_and_the_last_block()
    a_nan_scale_spoils_only_its_row_or_column()
    overflow_gives_infinity()
    an_extreme_gate_gives_no_nan()
    every_element_is_decoded_exactly()
