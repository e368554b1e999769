"""Runs chosen 16-bit operands through nvfp4-run: DIRECTORY COMMAND..."""

import numpy as np
from special_values import EVERY_ELEMENT, filled, run


def encode(name, values):
    if name == "f16":
        return values.astype(np.float16)
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def no_bit_of_either_operand_is_lost(name, extremes):
    """Each output is a single product, which f32 holds exactly."""
    lhs = np.concatenate([np.eye(32) * value for value in extremes])
    got = run("matmul", "f32", name, lhs=encode(name, lhs), rhs=EVERY_ELEMENT)
    np.testing.assert_array_equal(got, lhs @ EVERY_ELEMENT.values().T)


def what_is_not_finite_stays_in_its_row(name):
    lhs = np.ones((4, 96))
    lhs[[0, 1, 2], [95, 0, 40]] = np.nan, np.inf, -np.inf
    want = np.repeat([[np.nan], [np.inf], [-np.inf], [96]], 3, axis=1)
    got = run("matmul", "f32", name, lhs=encode(name, lhs), rhs=filled(3, 96))
    np.testing.assert_array_equal(got, want)


no_bit_of_either_operand_is_lost("f16", [1 + 2**-10, -65504, 2**-24])
no_bit_of_either_operand_is_lost("bf16", [1 + 2**-7, -(2.0**110), 2**-100])
what_is_not_finite_stays_in_its_row("f16")
what_is_not_finite_stays_in_its_row("bf16")
