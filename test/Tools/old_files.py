# RUN: rm -rf %t && mkdir %t && %workload matmul 8x8x64 > %t/x.mlir
# RUN: cd %t && %python %s
"""A tool that fails or is interrupted keeps the old files, and leaves no other."""

import os
import resource
import signal
import subprocess
from pathlib import Path

OUT, SCRATCH = Path("out 100%"), Path("-scratch é")
OUT.mkdir()
SCRATCH.mkdir()
os.environ["TMPDIR"] = str(SCRATCH)
OLD = {"x": b"old", "x.h": b"old header"}
for name, contents in OLD.items():
    (OUT / name).write_bytes(contents)
TARGET = OUT / "x"
SHARED = ["nvfp4-compile", "x.mlir", "--emit=shared", "-o", TARGET]
RUN = ["nvfp4-run", "x.mlir", "--device=sim"]


def check_files(expected=OLD):
    found = {p.name: p.read_bytes() for p in OUT.iterdir() if p.is_file()}
    assert found == expected and not any(SCRATCH.iterdir()), found.keys()


def fails(command, message, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 1 and message in done.stderr, done
    check_files()


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))


fails(["nvfp4-opt", "-", "-o", TARGET], "error", input="func.func @f(")
fails(["nvfp4-opt", "x.mlir", "--lower-to-nvvm=target=sm_1", "-o", TARGET], "sm_1")
for command in [
    ["nvfp4-opt", "x.mlir", "-o", TARGET],
    SHARED,
    [*RUN, f"--output=out={TARGET}"],
]:
    fails(command, "File too large", preexec_fn=fill_disk)
fails(SHARED, "set TMPDIR", env=os.environ | {"TMPDIR": "missing"})
fails([*RUN, f"--output=lhs={TARGET}", "--output=out=missing/x"], "cannot write")

# A library is not replaced without its header.
(OUT / "x.h").rename("header")
(OUT / "x.h").mkdir()
assert subprocess.run(SHARED, check=False).returncode == 1
(OUT / "x.h").rmdir()
Path("header").rename(OUT / "x.h")
check_files()

# This linker interrupts the tool that started it.
linker = Path("linker").absolute()
linker.write_text("#!/bin/sh\nkill -TERM $PPID\n")
linker.chmod(0o755)
done = subprocess.run(SHARED, env=os.environ | {"CC": str(linker)}, check=False)
assert done.returncode == -signal.SIGTERM
check_files()

# A new file takes over the old one's permissions and links, under any name.
TARGET.chmod(0o640)
link, longest = Path("link"), "n" * 255
link.symlink_to(TARGET)
for path in (link, OUT / longest):
    subprocess.run(["nvfp4-opt", "-", "-o", path], input=b"", check=True)
check_files(OLD | dict.fromkeys(("x", longest), b"module {\n}\n\n"))
assert link.is_symlink() and TARGET.stat().st_mode & 0o777 == 0o640
