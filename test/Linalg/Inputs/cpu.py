"""Compiles MLIR in upstream dialects for the CPU, with upstream's tools alone."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

LLVM_LIBRARIES = Path(shutil.which("mlir-opt")).resolve().parents[1] / "lib"

BUFFERIZE = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map",
    "--buffer-results-to-out-params=modify-public-functions",
    "--convert-linalg-to-loops",
]
TO_LLVM = [
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def run_tool(*command, text):
    return subprocess.run(
        command, input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


class Program:
    """Functions take NumPy arrays. Their tensor results are further arguments."""

    def __init__(self, text, extra_passes=()):
        lowered = run_tool("mlir-opt", *BUFFERIZE, *extra_passes, *TO_LLVM, text=text)
        ir = run_tool("mlir-translate", "--mlir-to-llvmir", text=lowered)
        runtimes = [
            LLVM_LIBRARIES / f"libmlir_{name}.so"
            for name in ("apfloat_wrappers", "c_runner_utils")
        ]
        with tempfile.TemporaryDirectory() as folder:
            code, library = f"{folder}/code.o", f"{folder}/code.so"
            llc = ["llc", "-O0", "-filetype=obj", "-relocation-model=pic"]
            run_tool(*llc, "-o", code, text=ir)
            rpath = f"-Wl,-rpath,{LLVM_LIBRARIES}"
            run_tool(
                "cc", "-shared", code, *runtimes, rpath, "-lm", "-o", library, text=""
            )
            self.library = ctypes.CDLL(library)

    def call(self, name, *arrays):
        words = []
        for array in arrays:
            assert array.flags.c_contiguous
            strides = [
                np.prod(array.shape[d + 1 :], dtype=int) for d in range(array.ndim)
            ]
            words += [array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides]
        self.library[name](*map(ctypes.c_int64, words))
