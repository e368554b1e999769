"""Checks the programs that one version stored.

Usage: check_programs.py DIRECTORY

Each is there as text, as generic text and as bytecode.
"""

import re
import subprocess
import sys
from pathlib import Path


def output_of(*command, source=None):
    return subprocess.check_output(command, input=source)


def find_schedules(text):
    schedules = re.findall(rb"#nvfp4.schedule<(.*?)>", text)
    return [set(re.findall(rb"\w+ = (?:\[.*?\]|[^,]+)", one)) for one in schedules]


def check(bytecode):
    path = bytecode.with_suffix(".mlir")
    text = output_of("nvfp4-opt", path)
    assert output_of("nvfp4-opt", bytecode) == text
    assert output_of("nvfp4-opt", bytecode.with_suffix(".generic.mlir")) == text
    for version in (4, 5, 6):
        flags = "--emit-bytecode", f"--emit-bytecode-version={version}"
        again = output_of("nvfp4-opt", *flags, path)
        assert output_of("nvfp4-opt", source=again) == text

    # Fields that came later are chosen, and those that were stored are kept.
    chosen = find_schedules(output_of("nvfp4-opt", "--nvfp4-select-schedule", path))
    for stored in find_schedules(path.read_bytes()):
        assert any(stored <= fields for fields in chosen), stored

    # Only another compiler's code can pass streams and workspaces.
    if path.stem == "streams":
        flag = "--lower-to-nvvm=host-abi=embedded target=sm_90a"
        assert b"nvfp4_rt_launch" in output_of("nvfp4-opt", flag, bytecode)
        return
    run = "nvfp4-run", "--device=sim", "--check", bytecode
    sizes = ["--size=m=37"] if b"?x" in text else []
    report = output_of(*run, *sizes)
    assert report.count(b"match the reference") == text.count(b"func.func"), report


programs = sorted(Path(sys.argv[1]).glob("*.mlirbc"))
for program in programs:
    print(program.name, flush=True)
    check(program)
print(len(programs), "programs")
