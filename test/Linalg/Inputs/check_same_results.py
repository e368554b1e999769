"""Checks on the CPU that two files' functions compute the same from random inputs.

Narrow floats in linalg are evaluated by LLVM's APFloat, and nvfp4 ops by their
decomposition.
"""

import re
import sys

import numpy as np
from cpu import Program, run_tool

DYNAMIC_SIZE = 2
SCALING = r"(%\w+) = arith.scaling_extf (%\w+), (%\w+) : (\w+), (\w+) to (\w+)"
# Upstream cannot lower scaling_extf with e4m3 scales.
PRODUCT = r"""\1_v = arith.extf \2 : \4 to \6
              \1_s = arith.extf \3 : \5 to \6
              \1 = arith.mulf \1_v, \1_s : \6"""
WIDE_OPS = {
    "extf": "fpext",
    "truncf": "fptrunc",
    "mulf": "fmul",
    "divf": "fdiv",
    r"cmpf (\w+),": r'fcmp "\1"',
}
rng = np.random.default_rng(0)


def load(path):
    with open(path) as file:
        return run_tool("nvfp4-opt", "--nvfp4-decompose", text=file.read())


def compile_for_cpu(text):
    text = re.sub(SCALING, PRODUCT, re.sub(r"%(\d)", r"%v\1", text))
    # Upstream's pass fails on f64, so those ops go around it.
    for ours, theirs in WIDE_OPS.items():
        text = re.sub(rf"arith\.{ours}(?=.*f64)", f"llvm.{theirs}", text)
    return Program(text, ["--convert-arith-to-apfloat"])


def random_arrays(types):
    for sizes, element in re.findall(r"tensor<((?:[\d?]+x)*)(\w+)>", types):
        shape = [DYNAMIC_SIZE if s == "?" else int(s) for s in sizes.split("x")[:-1]]
        codes = {"f4E2M1FN": (0, 16), "f8E4M3FN": (0x18, 0x34), "i8": (0, 256)}
        if element in codes:
            yield rng.integers(*codes[element], size=shape, dtype=np.uint8)
        else:
            dtype = element.replace("f", "float")
            yield np.array(rng.normal(size=shape) if shape else rng.uniform(), dtype)


texts = [load(path) for path in sys.argv[1:]]
programs = [compile_for_cpu(text) for text in texts]
functions = re.findall(r"func.func @(\w+)\((.*)\) -> (.*) {", texts[0])
assert functions
for name, arguments, results in functions:
    inputs = list(random_arrays(arguments))
    before, after = (list(random_arrays(results)) for _ in programs)
    for program, outputs in zip(programs, (before, after), strict=True):
        program.call(name, *(array.copy() for array in inputs), *outputs)
    for expected, actual in zip(before, after, strict=True):
        if expected.dtype == np.uint8:
            assert expected.any(), name
            np.testing.assert_array_equal(actual, expected, name)
            continue
        tolerance = 4 * np.finfo(expected.dtype).eps
        limit = 1e-6 * float(np.abs(expected).max())
        assert np.isfinite(expected).all() and limit > 0, name
        np.testing.assert_allclose(actual, expected, tolerance, limit, err_msg=name)
