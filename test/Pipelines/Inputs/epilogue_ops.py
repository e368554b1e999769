"""Prints a matmul whose epilogue applies every op that one may hold."""

FLOAT_OPS = {
    1: """arith.negf math.absf math.acos math.acosh math.asin math.asinh math.atan
        math.atanh math.cbrt math.ceil math.cos math.cosh math.erf math.erfc math.exp
        math.exp2 math.expm1 math.floor math.log math.log10 math.log1p math.log2
        math.round math.roundeven math.rsqrt math.sin math.sinh math.sqrt math.tan
        math.tanh math.trunc""",
    2: """arith.addf arith.subf arith.mulf arith.divf arith.remf arith.maximumf
        arith.minimumf arith.maxnumf arith.minnumf math.atan2 math.copysign
        math.powf""",
    3: "math.fma",
}
INTEGER_OPS = {
    1: "math.absi math.ctlz math.cttz math.ctpop",
    2: """arith.addi arith.subi arith.muli arith.divsi arith.divui arith.remsi
        arith.remui arith.ceildivsi arith.ceildivui arith.floordivsi arith.andi
        arith.ori arith.xori arith.shli arith.shrsi arith.shrui arith.maxsi
        arith.maxui arith.minsi arith.minui""",
}
# X is the value so far, Y is another, and T is their type.
FLOAT_FORMS = [
    "R = math.clampf X to [Y, Y] : T",
    "I = arith.fptosi Y : T to i32; R = math.fpowi X, I : T, i32",
    "I, J = math.sincos X : T; R = arith.addf I, J : T",
    "I = arith.cmpf olt, X, Y : T; R = arith.select I, X, Y : T",
    *(
        f"I = math.{test} X : T; R = arith.select I, Y, X : T"
        for test in ("isnan", "isinf", "isfinite", "isnormal")
    ),
]
INTEGER_FORMS = [
    "R, I = arith.addui_extended X, Y : T, i1",
    "I, R = arith.mulsi_extended X, Y : T",
    "I, R = arith.mului_extended X, Y : T",
]


def forms(table):
    for count, names in table.items():
        for name in names.split():
            yield f"R = {name} {', '.join('XYY'[:count])} : T"


def chains():
    for kind, widen, narrow in [
        ("f16", "arith.extf", "arith.truncf"),
        ("bf16", "arith.extf", "arith.truncf"),
        ("f32", "arith.bitcast", "arith.bitcast"),
        ("f64", "arith.truncf", "arith.extf"),
    ]:
        yield kind, widen, narrow, [*forms(FLOAT_OPS), *FLOAT_FORMS]
    for kind in ("i1", "i8", "i16", "i32", "i64"):
        steps = [*forms(INTEGER_OPS), *INTEGER_FORMS]
        yield kind, "arith.sitofp", "arith.fptosi", steps


# The inputs are the same for all elements, which keeps the kernel small.
print("""!v = memref<8x32xi8>
!s = memref<1x1x32x4x4xf8E4M3FN>
func.func @f(%v: !v, %s: !s, %p: memref<f32>, %q: memref<f32>, %c: memref<8x8xf32>) {
  nvfp4.matmul lhs(%v, %s : !v, !s) rhs(%v, %s : !v, !s) outs(%c : memref<8x8xf32>)
      epilogue ins(%p[], %q[] : memref<f32>, memref<f32>) {
  ^bb0(%total: f32, %x: f32, %y: f32):""")
total = "%total"
for kind, widen, narrow, steps in chains():
    print(f"%{kind}.0 = {narrow} %x : f32 to {kind}")
    print(f"%{kind}.y = {narrow} %y : f32 to {kind}")
    for number, step in enumerate(steps):
        names = {"X": f".{number}", "R": f".{number + 1}", "Y": ".y"}
        names |= {"I": f".i{number}", "J": f".j{number}"}
        table = {ord(key): f"%{kind}{name}" for key, name in names.items()}
        print(step.translate(table | {ord("T"): kind, ord(";"): "\n"}))
    print(f"%{kind}.wide = {widen} %{kind}.{len(steps)} : {kind} to f32")
    print(f"%{kind}.total = arith.addf {total}, %{kind}.wide : f32")
    total = f"%{kind}.total"
print(f"nvfp4.yield {total} : f32 }}\nreturn }}")
