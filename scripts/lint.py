"""Runs the linters on a built checkout: on the paths given, or else on all of it.

clang-tidy is slow, so a file that passed is not checked again until it, a
header that it includes, its flags or the configuration changes. That record is
kept outside the checkout, where other checkouts find it.
"""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TIDY_CACHE = CACHE / "nvfp4" / "clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def succeeds(*command: str) -> bool:
    """Runs a command, and shows its output only if it fails."""
    result = subprocess.run(
        command, cwd=ROOT, text=True, capture_output=True, check=False
    )
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def llvm_tool(name: str) -> str:
    return shutil.which(f"{name}-22") or name


def list_files(paths: list[str]) -> list[str]:
    listed = output_of("git", "ls-files", "-zco", "--exclude-standard", "--", *paths)
    return [name for name in listed.split("\0") if (ROOT / name).is_file()]


def files_read_by_object() -> dict[str, list[Path]]:
    """The source and headers of each object file, as Ninja recorded them."""
    files: dict[str, list[Path]] = {}
    for record in output_of("ninja", "-C", str(BUILD), "-t", "deps").split("\n\n"):
        target, *lines = record.splitlines() or [""]
        files[target.split(": #deps")[0]] = [BUILD / line.strip() for line in lines]
    return files


@functools.cache
def content_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def clang_tidy(files: list[str]) -> bool:
    tidy = llvm_tool("clang-tidy")
    configuration = [output_of(tidy, "--version").strip().splitlines()[0]]
    configuration += [content_digest(ROOT / n) for n in list_files(["*.clang-tidy"])]
    files_read = files_read_by_object()
    TIDY_CACHE.mkdir(parents=True, exist_ok=True)

    def check(entry: dict[str, str]) -> bool:
        command = entry["command"]
        inputs = files_read.get(command.split(" -o ")[-1].split(" -c ")[0])
        key = [*configuration, command.replace(str(ROOT), "")]
        key += map(content_digest, inputs or [])
        record = TIDY_CACHE / hashlib.sha256(repr(key).encode()).hexdigest()
        if record.exists():
            return True
        headers = f"--header-filter=^{ROOT}/(benchmarks|include|lib|python|tools)/"
        if not succeeds(tidy, "--quiet", headers, "-p", str(BUILD), entry["file"]):
            return False
        if inputs:
            record.touch()
        return True

    ours = {str(ROOT / name) for name in files}
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, [e for e in entries if e["file"] in ours]))
    return all(results)


def running(*command: str) -> Callable[[list[str]], bool]:
    return lambda files: succeeds(*command, *files)


def main() -> int:
    files = list_files(sys.argv[1:])
    if not files:
        sys.exit("error: no file to check")
    native = [name for name in files if name.endswith((".c", ".cpp", ".cu", ".h"))]
    python = [name for name in files if name.endswith((".py", ".pyi"))]
    typed = [name for name in python if not name.startswith("test/")]
    module = (sys.executable, "-m")
    linters = [
        ("clang-format", running(llvm_tool("clang-format"), "-n", "--Werror"), native),
        ("clang-tidy", clang_tidy, native),
        ("ruff check", running(*module, "ruff", "check"), python),
        ("ruff format", running(*module, "ruff", "format", "--check"), python),
        ("mypy", running(*module, "mypy", "--strict"), typed),
    ]
    results = []
    for name, passes, chosen in linters:
        if chosen:
            results.append({"name": name, "code": "PASS" if passes(chosen) else "FAIL"})
            print("{code}: {name}".format(**results[-1]), flush=True)
    (BUILD / "lint-results.json").write_text(json.dumps({"tests": results}))
    return int(any(result["code"] == "FAIL" for result in results))


if __name__ == "__main__":
    sys.exit(main())
