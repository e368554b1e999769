"""Looks for two faults of ptxas in epilogues' machine code: FOLDER NVDISASM"""

import re
import subprocess
import sys

folder, nvdisasm = sys.argv[1:]


def disassemble(target, body):
    source = f"""
!v = memref<128x128xi8>
!s = memref<1x4x32x4x4xf8E4M3FN>
!c = memref<128x128xf32>
func.func @f(%v: !v, %s: !s, %p: !c, %q: !c, %c: !c) {{
  nvfp4.matmul lhs(%v, %s : !v, !s) rhs(%v, %s : !v, !s) outs(%c : !c)
      epilogue ins(%p[m, n], %q[m, n] : !c, !c) {{
  ^bb0(%sum: f32, %x: f32, %y: f32):
    {body}
    nvfp4.yield %r : f32
  }}
  return
}}"""
    cubin = f"{folder}/kernel.cubin"
    command = "nvfp4-compile", "-", f"--target={target}", "--emit=cubin", "-o", cubin
    subprocess.run(command, input=source, text=True, check=True)
    return subprocess.check_output([nvdisasm, "-c", cubin], text=True)


def count_negations(target, integer, first, extreme):
    code = disassemble(
        target,
        f"""%a = arith.fptosi %sum : f32 to {integer}
        %b = arith.fptosi %x : f32 to {integer}
        %d = arith.fptosi %y : f32 to {integer}
        %zero = arith.constant 0 : {integer}
        %minus = arith.constant -1 : {integer}
        %n = {first} : {integer}
        %0 = arith.{extreme} %b, %n : {integer}
        %1 = arith.{extreme} %0, %d : {integer}
        %r = arith.sitofp %1 : {integer} to f32""",
    )
    return len(re.findall(r"(?:IMAD|IADD|VIADD).*-R\d", code))


for target in ("sm_90a", "sm_100a"):
    for integer, negation, extreme in [
        ("i32", "arith.subi %zero, %a", "maxsi"),
        ("i32", "arith.muli %a, %minus", "minsi"),
        ("i16", "arith.subi %zero, %a", "minsi"),
    ]:
        others = count_negations(target, integer, "arith.xori %a, %b", extreme)
        found = count_negations(target, integer, negation, extreme)
        assert found >= others + 8, (target, integer, negation, found, others)

for op in ("addf", "subf"):
    body = f"%t = arith.mulf %sum, %x : f32\n%r = arith.{op} %t, %y : f32"
    code = disassemble("sm_100a", body)
    products, sums = (len(re.findall(name, code)) for name in ("FMUL", "FADD|FFMA"))
    assert products >= sums > 0, (op, products, sums)
