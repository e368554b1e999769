"""Compares random epilogues with NumPy, bit for bit.

Usage: random_arithmetic.py FOLDER SEED COUNT RUN-COMMAND...
"""

import random
import subprocess
import sys

import numpy as np
from nvfp4_reference import Operand, matmul

M, N, K = 24, 128, 64
OPS_IN_A_PROGRAM = 8


def unsigned(function):
    return lambda x, y: function(*(z.view(f"u{z.itemsize}") for z in (x, y))).view(
        x.dtype
    )


INTEGER_OPS = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": unsigned(np.maximum),
    "minui": unsigned(np.minimum),
}
FLOAT_OPS = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "maximumf": np.maximum,
    "minnumf": np.minimum,
}


class Epilogue:
    """Builds a region, and beside it each value's array."""

    def __init__(self, rng, arguments):
        self.rng, self.lines = rng, []
        self.arrays = dict(zip(("%sum", "%x", "%y"), arguments, strict=True))

    def define(self, text, array):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.arrays[name] = np.broadcast_to(array, (M, N)).copy()
        return name

    def binary(self, op, x, y, kind):
        result = (INTEGER_OPS | FLOAT_OPS)[op](self.arrays[x], self.arrays[y])
        return self.define(f"arith.{op} {x}, {y} : {kind}", result)

    def constant(self, number, kind):
        array = np.dtype(f"int{kind[1:]}").type(number)
        return self.define(f"arith.constant {number} : {kind}", array)

    def convert(self, op, x, source, kind):
        array = self.arrays[x].astype("f4" if kind == "f32" else f"int{kind[1:]}")
        return self.define(f"arith.{op} {x} : {source} to {kind}", array)

    def change(self, x, kind):
        """What hardware can fold into the instruction that uses it."""
        choice = self.rng.choice(["", "", "negate", "negate", "not", "abs", "scale"])
        if choice == "negate":
            return self.binary("subi", self.constant(0, kind), x, kind)
        if choice == "not":
            return self.binary("xori", x, self.constant(-1, kind), kind)
        if choice == "abs":
            return self.define(f"math.absi {x} : {kind}", np.abs(self.arrays[x]))
        if choice == "scale":
            factor = self.constant(self.rng.choice([-1, 2, -4, 3]), kind)
            return self.binary("muli", x, factor, kind)
        return x

    def integers(self):
        rng, kind = self.rng, self.rng.choice(["i32", "i32", "i16", "i8"])
        values = [self.convert("fptosi", x, "f32", "i32") for x in list(self.arrays)]
        if kind != "i32":
            values = [self.convert("trunci", x, "i32", kind) for x in values]
        rng.shuffle(values)
        last, op = values[0], "maxsi"
        for step in range(rng.randint(2, 5)):
            # One op twice in a row may become one instruction.
            if step == 0 or rng.random() < 0.5:
                op = rng.choice([*INTEGER_OPS, *["maxsi", "minsi"] * 3])
            other = values[step + 1] if step < 2 else rng.choice(values)
            operands = [self.change(x, kind) for x in (last, other)]
            last = self.binary(op, *rng.sample(operands, 2), kind)
            values.append(last)
        return self.convert("sitofp", last, kind, "f32")

    def floats(self):
        values = list(self.arrays)
        for _ in range(self.rng.randint(2, 5)):
            x, y = values[-1], self.rng.choice(values[:3])
            if self.rng.random() < 0.3:
                x = self.define(f"arith.negf {x} : f32", -self.arrays[x])
            op = self.rng.choice([*FLOAT_OPS, "mulf", "addf"])
            values.append(self.binary(op, *self.rng.sample([x, y], 2), "f32"))
        return values[-1]


def check_program(folder, seed, run):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    # With scales of 1, every sum is exact.
    a, b = (Operand.random(numbers, rows, K) for rows in (M, N))
    a.scales[:] = b.scales[:] = 0x38
    x, y = (numbers.normal(0, 300, shape).astype("f4") for shape in ((M, N), N))
    inputs = a.packed, b.blocked_scales(), b.packed, x, y

    ops, expected = [], []
    for number in range(OPS_IN_A_PROGRAM):
        epilogue = Epilogue(rng, [matmul(a, b).astype("f4"), x, y + 0 * x])
        result = epilogue.integers() if rng.random() < 0.75 else epilogue.floats()
        expected.append(epilogue.arrays[result])
        body = "\n".join(epilogue.lines)
        ops.append(f"""
nvfp4.matmul lhs(%a, %s : !a, !s) rhs(%b, %s : !b, !s) outs(%out{number} : !c)
    epilogue ins(%p[m, n], %q[n] : !c, !n) {{ ^bb0(%sum: f32, %x: f32, %y: f32):
{body}
nvfp4.yield {result} : f32 }}""")
    outputs = "".join(f", %out{number}: !c" for number in range(len(ops)))
    source = f"""
!a = memref<{M}x{K // 2}xi8>
!b = memref<{N}x{K // 2}xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
!c = memref<{M}x{N}xf32>
!n = memref<{N}xf32>
func.func @f(%a: !a, %s: !s, %b: !b, %p: !c, %q: !n{outputs}) {{ {"".join(ops)}
return }}"""

    paths = [f"{folder}/{seed}.{i}.npy" for i in range(len(inputs) + len(ops))]
    for path, array in zip(paths, inputs, strict=False):
        np.save(path, array)
    flags = [
        f"--{'input' if i < len(inputs) else 'output'}={i}={path}"
        for i, path in enumerate(paths)
    ]
    subprocess.run([*run, "-", *flags], input=source, text=True, check=True)
    results = map(np.load, paths[len(inputs) :])
    return [
        op
        for op, *pair in zip(ops, results, expected, strict=True)
        if (pair[0] != pair[1]).any()
    ]


if __name__ == "__main__":
    folder, seed, count, *run = sys.argv[1:]
    programs = range(int(count) // OPS_IN_A_PROGRAM)
    wrong = [
        op for i in programs for op in check_program(folder, 1000 * int(seed) + i, run)
    ]
    print(*wrong, f"{len(wrong)} of {count} epilogues are wrong", sep="\n")
    sys.exit(bool(wrong))
