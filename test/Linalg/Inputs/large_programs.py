"""Writes a program of some shape with about COUNT ops: SHAPE COUNT."""

import sys

HEAD = """!v = tensor<64x32xi8>
!s = tensor<64x4xf8E4M3FN>
!c = tensor<64x64xf32>
!u = tensor<64x4x16xf4E2M1FN>
#same = affine_map<(m, n) -> (m, n)>
#rows = affine_map<(m, n, b, i) -> (m, b, i)>
#columns = affine_map<(m, n, b, i) -> (n, b, i)>
#sum = {iterator_types = ["parallel", "parallel", "reduction", "reduction"],
  indexing_maps = [#rows, #columns, affine_map<(m, n, b, i) -> (m, b)>,
                   affine_map<(m, n, b, i) -> (n, b)>,
                   affine_map<(m, n, b, i) -> (m, n)>]}
"""
UNARY = '{{indexing_maps = [{}, #same], iterator_types = ["parallel", "parallel"]}}'
SHAPES = {}


class Function:
    """Each method adds an op, and returns the name of its result."""

    def __init__(self):
        self.lines = []

    def add(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def chain(self, count, value, step):
        for _ in range(count):
            value = step(value)
        return value

    def matmul(self, lhs="%a, %s", out="%x", epilogue=""):
        return self.add(
            f"nvfp4.matmul lhs({lhs} : !v, !s) rhs(%b, %s : !v, !s) "
            f"outs({out} : !c) {epilogue} -> !c"
        )

    def quantize(self, x, outs="%a, %s"):
        name = f"%q{len(self.lines)}"
        self.lines.append(
            f"{name}:2 = nvfp4.quantize ins({x} : !c) outs({outs} : !v, !s) -> !v, !s"
        )
        return f"{name}#0, {name}#1"

    def plus(self, x, y="%x"):
        return self.add(f"arith.addf {x}, {y} : !c")

    def tanh(self, x):
        return self.add(f"math.tanh {x} : !c")

    def diamond(self, x):
        return self.plus(x, self.tanh(x))

    def copy(self, x, type_, out):
        return self.add(
            f"linalg.copy ins({x} : {type_}) outs({out} : {type_}) -> {type_}"
        )

    def transpose(self, x):
        return self.add(
            f"linalg.transpose ins({x} : !c) outs(%x : !c) permutation = [1, 0]"
        )

    def generic(self, x, body="linalg.yield %in : f32", indices="#same"):
        return self.add(
            f"linalg.generic {UNARY.format(indices)} ins({x} : !c) outs(%x : !c) {{\n"
            f"^bb0(%in: f32, %out: f32):\n{body}\n}} -> !c"
        )

    def contraction(self, values="%u", scales="%s", casts=0):
        body = [
            "%left = arith.scaling_extf %p, %scale : f4E2M1FN, f8E4M3FN to f32",
            "%right = arith.extf %q : f4E2M1FN to f32",
            "%index = arith.extf %other : f8E4M3FN to f32",
            "%scaled = arith.mulf %right, %index : f32",
            "%t0 = arith.mulf %left, %scaled : f32",
        ]
        for i in range(casts):
            body.append(f"%d{i} = arith.extf %t{i} : f32 to f64")
            body.append(f"%t{i + 1} = arith.truncf %d{i} : f64 to f32")
        body.append(f"%next = arith.addf %sum, %t{casts} : f32")
        return self.add(
            f"linalg.generic #sum ins({values}, %u, {scales}, {scales} "
            ": !u, !u, !s, !s) "
            "outs(%zeros : !c) {\n^bb0(%p: f4E2M1FN, %q: f4E2M1FN, %scale: f8E4M3FN, "
            "%other: f8E4M3FN, %sum: f32):\n"
            + "\n".join(body)
            + "\nlinalg.yield %next : f32\n} -> !c"
        )


def shape(build):
    SHAPES[build.__name__] = build
    return build


def scalar_diamonds(count, terminator):
    lines = ["%e0 = arith.negf %in : f32"]
    for i in range(count // 2):
        lines.append(f"%n{i} = arith.mulf %e{i}, %e{i} : f32")
        lines.append(f"%e{i + 1} = arith.subf %e{i}, %n{i} : f32")
    return "\n".join([*lines, f"{terminator} %e{count // 2} : f32"])


# For --nvfp4-fuse.


@shape
def chain_after(f, n):
    return [f.chain(n, f.matmul(), f.plus)]


@shape
def diamonds_after(f, n):
    return [f.chain(n // 2, f.matmul(), f.diamond)]


@shape
def chain_beside(f, n):
    return [f.plus(f.matmul(), f.chain(n, "%x", f.tanh))]


@shape
def equal_chains_before(f, n):
    halves = [f.matmul(f.quantize(f.chain(n // 4, "%x", f.diamond))) for _ in "ab"]
    return [f.plus(*halves)]


@shape
def unequal_chains_before(f, n):
    x, y, results = "%x", f.tanh("%x"), []
    for _ in range(n // 8):
        x, y = f.tanh(x), f.tanh(y)
        results.append(f.plus(f.matmul(f.quantize(x)), f.matmul(f.quantize(y))))
    return results


@shape
def large_body(f, n):
    return [f.generic(f.matmul(), scalar_diamonds(n, "linalg.yield"))]


@shape
def large_epilogue(f, n):
    body = scalar_diamonds(n, "nvfp4.yield")
    return [f.tanh(f.matmul(epilogue=f"epilogue {{\n^bb0(%in: f32):\n{body}\n}}"))]


@shape
def casts_after(f, n):
    def cast(x):
        loose = f.add(f"tensor.cast {x} : !c to tensor<?x64xf32>")
        return f.add(f"tensor.cast {loose} : tensor<?x64xf32> to !c")

    return [f.tanh(f.chain(n // 2, f.matmul(), cast))]


@shape
def transposed_chain(f, n):
    return [f.chain(n, f.transpose(f.matmul()), f.plus)]


@shape
def too_many_side_inputs(f, n):
    def add_another(x):
        return f.plus(
            x, f.add("tensor.extract_slice %x[0, 0] [64, 64] [1, 1] : !c to !c")
        )

    return [f.chain(n // 2, f.matmul(), add_another)]


@shape
def shuffles_beside(f, n):
    def shuffle(x):
        maps = "(m + n) floordiv 2, n", "m, (m + n) floordiv 3"
        return f.plus(
            *(f.generic(x, indices=f"affine_map<(m, n) -> ({to})>") for to in maps)
        )

    def mix(x):
        return f.generic(
            x, indices="affine_map<(m, n) -> ((m + n) floordiv 2, (m + n) floordiv 3)>"
        )

    return [f.plus(f.matmul(), f.chain(n // 2, f.chain(n // 6, "%x", shuffle), mix))]


@shape
def size_queries(f, n):
    def query(x):
        size = f.add(f"tensor.dim {x}, %zero : !c")
        f.lines.append(f"func.call @observe({size}) : (index) -> ()")
        return f.tanh(x)

    return [f.chain(n // 3, f.matmul(), query)]


@shape
def layers(f, n):
    return [f.chain(n // 3, "%x", lambda x: f.tanh(f.matmul(f.quantize(x))))]


@shape
def residual_layers(f, n):
    return [f.chain(n // 3, "%x", lambda x: f.plus(x, f.matmul(f.quantize(x))))]


@shape
def sum_of_products(f, n):
    return [f.chain(n // 2, "%x", lambda x: f.plus(x, f.matmul()))]


@shape
def two_sums_of_products(f, n):
    x = y = "%x"
    for _ in range(n // 3):
        product = f.matmul()
        x, y = f.plus(x, product), f.plus(y, product)
    return [x, y]


@shape
def tree_and_tail(f, n):
    terms = [f.transpose(f.matmul()) for _ in range(n // 6)]
    for i in range(len(terms) - 1):
        terms.append(f.plus(terms[2 * i], terms[2 * i + 1]))
    return [f.chain(n // 2, terms[-1], f.tanh)]


@shape
def shared_operand(f, n):
    shared = f.chain(n // 2, f.transpose(f.matmul()), f.tanh)
    return [f.plus(f.matmul(), shared) for _ in range(n // 4)]


@shape
def reused_destinations(f, n):
    """Each matmul can absorb nothing until the next one has."""
    product, results = "%x", []
    for _ in range(n // 2):
        product = f.matmul(out=product)
        results.append(f.generic(product, scalar_diamonds(0, "linalg.yield")))
    return results


# For --raise-to-nvfp4.


def absolute(f):
    return f.add("math.absf %s : !s")


@shape
def casts_in_a_term(f, n):
    return [f.contraction(scales=absolute(f), casts=n // 2)]


@shape
def copies_of_values(f, n):
    values = f.chain(n, "%u", lambda x: f.copy(x, "!u", "%u"))
    return [f.contraction(values, absolute(f))]


@shape
def views_of_scales(f, n):
    def view(x):
        return f.add(f"tensor.extract_slice {x}[0, 0] [64, 4] [1, 1] : !s to !s")

    scales = f.chain(n * 7 // 8, absolute(f), view)
    return [f.contraction(scales=scales) for _ in range(n // 64)]


@shape
def contractions_along_a_chain(f, n):
    values, scales, results = "%u", absolute(f), []
    for _ in range(n // 10):
        values = f.copy(values, "!u", "%u")
        results.append(f.contraction(values, scales))
    return results


@shape
def sum_of_contractions(f, n):
    scales = absolute(f)
    return [f.chain(n // 10, "%x", lambda x: f.plus(x, f.contraction(scales=scales)))]


@shape
def scaled_contraction(f, n):
    product = f.tanh(f.contraction(scales=absolute(f)))
    return [f.chain(n, product, lambda x: f.add(f"arith.mulf {x}, %zeros : !c"))]


@shape
def reductions_along_a_chain(f, n):
    x, out = "%x", f.add("tensor.empty() : tensor<64xf32>")
    for _ in range(n // 4):
        x = f.tanh(x)
        f.add(
            f"linalg.reduce {{arith.addf}} ins({x} : !c) "
            f"outs({out} : tensor<64xf32>) dimensions = [1]"
        )
    return [x]


# For --canonicalize.


@shape
def shared_destination(f, n):
    out = f.generic("%x", scalar_diamonds(0, "linalg.yield"))
    return [f.tanh(out), *(f.matmul(out=out) for _ in range(n))]


@shape
def overwritten_destination(f, n):
    out = f.generic("%x", scalar_diamonds(0, "linalg.yield"))
    return [f.matmul(out=out) for _ in range(n)]


# For --lower-to-nvvm.


@shape
def new_layers(f, n):
    def layer(x):
        values, scales = f.add("tensor.empty() : !v"), f.add("tensor.empty() : !s")
        return f.matmul(
            f.quantize(x, f"{values}, {scales}"), f.add("tensor.empty() : !c")
        )

    return [f.chain(n // 5, "%x", layer)]


@shape
def slices(f, n):
    x = f.add(f"tensor.empty() : tensor<{64 + n}x64xf32>")
    for rows in range(64 + n, 64, -1):
        x = f.add(
            f"tensor.extract_slice {x}[1, 0] [{rows - 1}, 64] [1, 1] "
            f": tensor<{rows}x64xf32> to tensor<{rows - 1}x64xf32>"
        )
    return [
        f.matmul(
            f.quantize(
                x, f.add("tensor.empty() : !v") + ", " + f.add("tensor.empty() : !s")
            ),
            f.add("tensor.empty() : !c"),
        )
    ]


def write(name, count):
    f = Function()
    results = SHAPES[name](f, count)
    types = ", ".join(["!c"] * len(results))
    return "\n".join(
        [
            HEAD + "func.func private @observe(index)",
            f"func.func @f(%a: !v, %b: !v, %s: !s, %u: !u, %x: !c) -> ({types}) {{",
            "%zero = arith.constant 0 : index",
            "%zeros = arith.constant dense<0.0> : !c",
            *f.lines,
            f"return {', '.join(results)} : {types}",
            "}",
        ]
    )


if __name__ == "__main__":
    print(write(sys.argv[1], int(sys.argv[2])))
