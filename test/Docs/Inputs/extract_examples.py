"""Prints the `mlir` blocks of the given files as input for --split-input-file.

An example of ops becomes a function, whose arguments are the values that it uses
without defining them. An example of an attribute becomes an alias.
"""

import re
import sys
import textwrap
from pathlib import Path

OPERAND_LIST = re.compile(r"(?<!bb0)\((%[^:()]*):([^()]*)\)")
TYPE = re.compile(r"(?:memref|tensor)<[^<>]*>|!?\w+")


def wrap(example):
    if example.startswith("#nvfp4."):
        return f"#example = {example}"
    if "func.func" in example:
        return example
    arguments = {}
    for names, types in OPERAND_LIST.findall(example):
        names = re.findall(r"%\w+", names)
        arguments.update(zip(names, TYPE.findall(types), strict=True))
    for name in re.findall(r"(%\w+) =", example):
        arguments.pop(name, None)
    signature = ", ".join(f"{name}: {kind}" for name, kind in arguments.items())
    return f"func.func @example({signature}) {{\n{example}return\n}}\n"


for path in sys.argv[1:]:
    for block in re.findall(r"```mlir\n(.*?) *```", Path(path).read_text(), re.DOTALL):
        print(wrap(textwrap.dedent(block)))
        print("// -----")
