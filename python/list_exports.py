"""Writes a linker script that makes a library export what some objects use.

Usage: list_exports.py NM SCRIPT OBJECT...
"""

import subprocess
import sys
from pathlib import Path

nm, script, *objects = sys.argv[1:]
listing = subprocess.check_output([nm, "--portability", "-g", *objects], text=True)
symbols = [line.split()[:2] for line in listing.splitlines() if not line.endswith(":")]
needed = {symbol[0] for symbol in symbols if symbol[1:] == ["U"]}
# Both sides must use one copy of an inline variable, such as an MLIR type's ID.
shared = {symbol[0] for symbol in symbols if symbol[1:] in (["V"], ["u"])}
exported = "".join(f"{name};\n" for name in sorted(needed | shared))
Path(script).write_text(
    "".join(f"EXTERN({name})\n" for name in sorted(needed))
    + f"VERSION {{ NVFP4 {{\nglobal:\n{exported}local: *;\n}}; }}\n"
)
