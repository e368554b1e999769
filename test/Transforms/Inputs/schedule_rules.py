"""Completes each schedule that a file lists, and expects what follows it: FILE"""

import re
import subprocess
import sys
from pathlib import Path

import workloads

cases = re.findall(r"^> (\w+) (\w+) (.*)\n +(.*)", Path(sys.argv[1]).read_text(), re.M)
assert cases
for kind, target, fields, expected in cases:
    schedule = f'target = "{target}", {fields}'
    done = subprocess.run(
        ["nvfp4-opt", "--nvfp4-select-schedule"],
        input=workloads.program(kind, [(None, None, None)], "f16", schedule),
        capture_output=True,
        text=True,
        check=False,
    )
    outcome = done.stderr if done.returncode else "It fits."
    assert expected in outcome, f"{schedule}: {outcome}"
