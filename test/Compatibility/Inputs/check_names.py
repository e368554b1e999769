"""Checks that a build still has the names that one version promised.

Usage: check_names.py LIBRARY-DIRECTORY NAMES.toml
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

libraries, listing = map(Path, sys.argv[1:])


def find_names(owner):
    if owner == "cmake":
        (targets,) = libraries.parent.glob("CMakeFiles/Export/*/nvfp4-targets.cmake")
        return re.findall(r"nvfp4::[\w-]+", targets.read_text())
    if not owner.startswith("lib"):
        text = subprocess.check_output([owner, "--help-hidden"], text=True)
        return re.findall(r"^ +([-=][\w-]+)", text, re.MULTILINE)
    is_shared = owner.endswith(".so")
    command = "llvm-nm", "-jU", "-D" if is_shared else "-g", libraries / owner
    symbols = subprocess.check_output(command, text=True).split()
    leaked = [name for name in symbols if is_shared and name.startswith("_Z")]
    assert not leaked, f"{owner} exports {leaked[0]}"
    return symbols


for owner, names in tomllib.loads(listing.read_text()).items():
    lost = set(names.split()) - set(find_names(owner))
    assert not lost, f"{owner} has lost {sorted(lost)}"
