"""Measures and runs deep programs: FOLDER TARGET RUN-COMMAND..."""

import ctypes
import itertools
import subprocess
import sys

import numpy as np

folder, target, *run = sys.argv[1:]
numbers = itertools.count()
TYPES = """
!v = memref<24x48xi8>
!s = memref<24x6xf8E4M3FN>
!c = memref<24x24xf32>
"""


def measure(source, *words):
    path = f"{folder}/{next(numbers)}.so"
    command = "nvfp4-compile", "-", f"--target={target}", "--emit=shared", "-o", path
    subprocess.run(command, input=source, text=True, check=True)
    size = ctypes.CDLL(path).f_workspace_size
    size.restype = ctypes.c_size_t
    return size(*map(ctypes.c_int64, words))


def product(i, clause=""):
    operand = f"(%a, %s{i} : !v, !s)"
    return (
        f"nvfp4.matmul lhs{operand} rhs(%a, %s{i + 1} : !v, !s) outs(%c : !c) {clause}"
    )


def products(clauses):
    """Each converts row-major scales, and shares one conversion with the next."""
    scales = "".join(f", %s{i}: !s" for i in range(len(clauses) + 1))
    body = "\n".join(product(i, clause) for i, clause in enumerate(clauses))
    head = f"func.func @f(%p: i64, %q: i64, %a: !v, %c: !c{scales})"
    return f"{TYPES} {head} {{ {body} return }}"


LOOP = f"""{TYPES}
func.func @f(%turns: index, %a: !v, %s0: !s, %s1: !s, %c: !c) {{
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  scf.for %i = %0 to %turns step %1 {{ {product(0)} }}
  return
}}"""


def layers(widths, rows):
    """Rounds a matrix to NVFP4 and back, keeping fewer columns each time."""
    sizes = "%m" if rows == "?" else ""

    def tensor(columns, element="f32"):
        return f"tensor<{rows}x{columns}x{element}>"

    lines = [
        f"func.func @f(%x0: {tensor(widths[0])}) -> {tensor(widths[-1])} {{",
        "%zero = arith.constant 0 : index",
        f"%m = tensor.dim %x0, %zero : {tensor(widths[0])}",
    ]
    for i, (old, k) in enumerate(zip([widths[0], *widths], widths, strict=False)):
        x, parts = tensor(k), f"{tensor(k // 2, 'i8')}, {tensor(k // 16, 'f8E4M3FN')}"
        lines += [
            f"%in{i} = tensor.extract_slice %x{i}[0, 0] [{sizes or rows}, {k}] [1, 1]",
            f"  : {tensor(old)} to {x}",
            f"%v{i} = tensor.empty({sizes}) : {tensor(k // 2, 'i8')}",
            f"%s{i} = tensor.empty({sizes}) : {tensor(k // 16, 'f8E4M3FN')}",
            f"%e{i} = tensor.empty({sizes}) : {x}",
            f"%q{i}:2 = nvfp4.quantize ins(%in{i} : {x})",
            f"  outs(%v{i}, %s{i} : {parts}) -> {parts}",
            f"%x{i + 1} = nvfp4.dequantize ins(%q{i}#0, %q{i}#1 : {parts})",
            f"  outs(%e{i} : {x}) -> {x}",
        ]
    return "\n".join([*lines, f"return %x{len(widths)} : {tensor(widths[-1])} }}"])


assert measure(LOOP, 1) == measure(LOOP, 1000) > 0
for clause in ("", "stream(%p)"):
    assert measure(products([clause] * 12), 0, 0) == measure(
        products([clause] * 4), 0, 0
    )
# Launches on two streams may run at the same time.
one = measure(products(["stream(%p)"]), 0, 0)
for other in ("", "stream(%q)"):
    assert measure(products(["stream(%p)", other]), 0, 0) >= 2 * one > 0

widths = range(256, 96, -16)
# One matrix of floats, and its values and scales.
live = 32 * (256 * 4 + 128 + 16)
assert live <= measure(layers(widths, 32)) < 1.2 * live
assert live <= measure(layers(widths, "?"), 32, 32) < 1.2 * live

# These numbers pass through every layer unchanged.
x = np.random.default_rng(0).choice([-6, -3, -1, 0.5, 2, 4], (32, 256)).astype("f4")
x[:, ::16] = 6
np.save(f"{folder}/x.npy", x)
for rows, sizes in ((32, []), ("?", ["--size=m=32"])):
    files = f"--input=0={folder}/x.npy", f"--output=1={folder}/y.npy"
    source = layers(widths, rows)
    subprocess.run([*run, "-", *files, *sizes], input=source, text=True, check=True)
    assert (np.load(f"{folder}/y.npy") == x[:, : widths[-1]]).all()
command = [*run, "-", "--check", "--size=arg0=0,arg1=0"]
subprocess.run(command, input=products([""] * 6), text=True, check=True)
