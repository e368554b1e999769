"""Like random_schedules.py, for programs that use the ops' optional clauses."""

import itertools
import sys

import random_schedules
from random_schedules import workloads

FLOATS = ["f16", "bf16", "f32"]


class Program:
    """One op. Each clause is drawn once, and then listed for every problem."""

    def __init__(self, rng, shapes):
        self.rng, self.shapes = rng, shapes
        self.arguments = []

    def clause(self, keyword, get_types, axes=""):
        types = [type_ for shape in self.shapes for type_ in get_types(shape)]
        names = [f"%arg{len(self.arguments) + i}" for i in range(len(types))]
        self.arguments += map("{}: {}".format, names, types)
        uses = map(str.__add__, names, itertools.cycle(axes or [""]))
        return f"{keyword}({', '.join(uses)} : {', '.join(types)})"

    def matrix(self, keyword, axes, row_major=False):
        def get_types(shape):
            *outer, rows, columns = (shape[axis] for axis in axes)
            scales = [-(-rows // 128), -(-columns // 64), 32, 4, 4]
            return [
                workloads.memref([*outer, rows, columns // 2], "i8"),
                workloads.memref(
                    [*outer, *([rows, columns // 16] if row_major else scales)],
                    "f8E4M3FN",
                ),
            ]

        return self.clause(keyword, get_types)

    def array(self, keyword, axes, element):
        return self.clause(
            keyword, lambda shape: [workloads.memref([shape[a] for a in axes], element)]
        )

    def global_scales(self, outer):
        return [
            self.array(keyword, self.rng.choice(["", outer]), "f32")
            for keyword in ("multiplier", "divisor")
            if self.rng.random() < 0.4
        ]

    def epilogue(self, outer, products):
        """Adds side inputs, each with its own weight, to a product of the sums."""
        rng = self.rng
        sides = [
            (
                rng.choice(["", outer]) + rng.choice(["", "m", "n", "n", "mn", "nm"]),
                rng.choice(FLOATS),
            )
            for _ in range(rng.randint(1, 3))
        ]
        ins = self.clause(
            "ins",
            lambda shape: [
                workloads.memref([shape[axis] for axis in axes], element)
                for axes, element in sides
            ],
            [f"[{', '.join(axes)}]" for axes, _ in sides],
        )
        arguments = [f"%sum{i}: f32" for i in range(products)]
        body = ["%y0 = math.absf %sum0 : f32"]
        if products == 2:
            body = ["%t = math.tanh %sum0 : f32", "%y0 = arith.mulf %t, %sum1 : f32"]
        for i, (_, element) in enumerate(sides):
            arguments.append(f"%side{i}: {element}")
            wide = f"%side{i}" if element == "f32" else f"%wide{i}"
            if element != "f32":
                body.append(f"{wide} = arith.extf %side{i} : {element} to f32")
            body.append(f"%weight{i} = arith.constant {i + 2}.0 : f32")
            body.append(f"%y{i + 1} = math.fma {wide}, %weight{i}, %y{i} : f32")
        head = f"epilogue {ins} {{ ^bb0({', '.join(arguments)}):"
        return [head, *body, f"nvfp4.yield %y{len(sides)} : f32 }}"]


def draw_program(rng, target):
    schedule = random_schedules.draw_schedule(rng, target)
    kind = rng.choice(random_schedules.KINDS)
    is_ragged, is_quantized = kind.startswith("ragged"), rng.random() < 0.4
    batch = "b" if kind in ("matmul", "gated") and rng.random() < 0.3 else ""
    outer = "e" if is_ragged else batch
    columns = [16, 48, 144, 272, 400] if is_quantized else [1, 7, 64, 129, 200, 392]
    shapes = [
        {
            "b": 2,
            "e": 5,
            "o": 6,
            "m": rng.choice([1, 7, 64, 65, 129, 264]),
            "n": rng.choice(columns),
            "k": rng.choice([0, 96, 256, 544]),
        }
        for _ in range(3 if kind == "grouped" else 1)
    ]

    program = Program(rng, shapes)
    lines = ["nvfp4.matmul" if kind == "matmul" else f"nvfp4.{kind}_matmul"]
    lines += [program.matrix("lhs", batch + "mk"), *program.global_scales(outer)]
    for name in workloads.RIGHT_OPERANDS[kind]:
        lines += [program.matrix(name, outer + "nk"), *program.global_scales(outer)]
    if is_ragged:
        lines.append(program.array("offsets", "o", "i32"))
    if is_quantized:
        lines.append(program.matrix("outs", batch + "mn", rng.random() < 0.3))
        lines += program.global_scales(outer)
    else:
        lines.append(program.array("outs", batch + "mn", rng.choice(FLOATS)))
    if rng.random() < 0.8:
        lines += program.epilogue(outer, len(workloads.RIGHT_OPERANDS[kind]))
    lines += [f"{{schedule = #nvfp4.schedule<{schedule}>}}", "return", "}"]
    return "\n".join([f"func.func @f({', '.join(program.arguments)}) {{", *lines]), []


if __name__ == "__main__":
    sys.exit(random_schedules.main(draw_program))
