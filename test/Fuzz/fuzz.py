"""Runs the fuzzers of build-asan, each on a corpus that starts from the tests.

The corpora and any finds stay in build-asan/fuzz. `build-asan/bin/fuzz-NAME FILE`
repeats a find, given the ASAN_OPTIONS that this prints.
"""

import argparse
import hashlib
import io
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
BUILD = TESTS.parent / "build-asan"
MAX_BYTES = 8192
#: MLIR's own library is not instrumented. The simulator survives a failed malloc.
ASAN_OPTIONS = (
    "allow_user_poisoning=0:allocator_may_return_null=1:max_allocation_size_mb=512"
    ":verify_asan_link_order=0"
)


def ptx_seeds():
    """The kernels that the simulator's tests load."""
    directory = BUILD / "fuzz" / "kernels"
    directory.mkdir(parents=True, exist_ok=True)
    lit = [sys.executable, Path(sys.executable).with_name("lit"), "--succinct"]
    options = [f"--param=kernels={directory}", r"--filter=\.py$|silicon"]
    suites = [BUILD / "test" / name for name in ("Simulator", "Conformance")]
    subprocess.run([*lit, *options, *suites], check=True)
    return [path.read_bytes() for path in directory.iterdir()]


def npy_seeds():
    shapes, dtypes = [(), (0, 3), (5,), (2, 3, 4)], ["u1", ">u2", "<f4", "V1"]
    for shape, dtype, order, version in itertools.product(
        shapes, dtypes, "CF", (1, 2, 3)
    ):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.zeros(shape, dtype, order), (version, 0))
        yield file.getvalue()


def syntax_seeds():
    """Each function of each test, with the aliases of its part of the file."""
    for path in sorted(TESTS.glob("**/*.mlir")):
        for part in path.read_text().split("// -----"):
            text = re.sub(r"(?m)\s*//.*", "", part)
            aliases, *functions = re.split(r"(?m)^(?=func\.func)", text)
            for function in functions or [""]:
                yield (aliases + function).encode()


def lowering_seeds():
    return [
        seed for seed in syntax_seeds() if b"  nvfp4." in seed or b"= nvfp4." in seed
    ]


SEEDS = {
    "ptx": ptx_seeds,
    "npy": npy_seeds,
    "syntax": syntax_seeds,
    "lowering": lowering_seeds,
}


def fuzz(name, flags):
    corpus = BUILD / "fuzz" / name
    if not corpus.exists():
        seeds = [seed for seed in SEEDS[name]() if len(seed) <= MAX_BYTES]
        corpus.mkdir(parents=True)
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    command = [BUILD / "bin" / f"fuzz-{name}", corpus, f"-artifact_prefix={corpus}-"]
    command += [f"-max_len={MAX_BYTES}", "-close_fd_mask=3", "-timeout=60"]
    command += [
        "-print_final_stats=1",
        "-print_funcs=0",
        "-verbosity=0",
        "-malloc_limit_mb=1000000",
    ]
    print(f"Fuzzing {name} with ASAN_OPTIONS={ASAN_OPTIONS}", flush=True)
    environment = os.environ | {"ASAN_OPTIONS": ASAN_OPTIONS}
    return subprocess.run([*command, *flags], env=environment, check=False).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to libFuzzer."
    )
    parser.add_argument("--only", choices=SEEDS)
    parser.add_argument("--seconds", type=int, default=300, help="for each fuzzer")
    arguments, flags = parser.parse_known_args()
    flags.append(f"-max_total_time={arguments.seconds}")
    statuses = [fuzz(name, flags) for name in SEEDS if arguments.only in (None, name)]
    sys.exit(any(statuses))
