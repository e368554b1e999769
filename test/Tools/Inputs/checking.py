"""Runs small programs on the simulator, and checks each against a source."""

import subprocess
from pathlib import Path

import numpy as np

NEGATE = """epilogue {
^bb0(%sum: f32):
  %result = arith.negf %sum : f32
  nvfp4.yield %result : f32
}"""


def scale_by(factor):
    return f"""epilogue {{
    ^bb0(%sum: f32):
      %factor = arith.constant {factor} : f32
      %result = arith.mulf %sum, %factor : f32
      nvfp4.yield %result : f32
    }}"""


def function(arguments, *ops, name="f"):
    """`arguments` maps names to memref types. `{a}` in an op is `%a : type`, and
    `{a_s}` is `%a, %s : types`."""

    class Operands(dict):
        def __missing__(self, key):
            names = key.split("_")
            types = ", ".join(f"memref<{arguments[x]}>" for x in names)
            return f"{', '.join('%' + x for x in names)} : {types}"

    head = ", ".join(f"%{x}: memref<{shape}>" for x, shape in arguments.items())
    body = [
        op.format_map(Operands()) + keyword + region
        for op, keyword, region in (op.partition("epilogue") for op in ops)
    ]
    return "\n".join([f"func.func @{name}({head}) {{", *body, "return", "}\n"])


def check(program, source, flags, inputs):
    Path("source.mlir").write_text(source)
    command = ["nvfp4-run", "-", "--device=sim", "--check=source.mlir", *flags]
    for number, array in (inputs or {}).items():
        np.save(f"{number}.npy", array)
        command.append(f"--input={number}={number}.npy")
    return subprocess.run(command, input=program, text=True, capture_output=True)


def passes(program, *flags, inputs=None):
    done = check(program, program, flags, inputs)
    assert done.returncode == 0 and "not checked" not in done.stdout, done
    return done.stdout


def fails(program, source, *flags, inputs=None, saying="wrong elements"):
    done = check(program, source, flags, inputs)
    assert done.returncode == 1 and saying in done.stderr, (program, done)
