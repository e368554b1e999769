"""NVFP4 block-scaled matrix products, compiled with MLIR for NVIDIA GPUs."""

import sys

from ._checkpoint import Checkpoint, Layer
from ._matmul import (
    gated_matmul,
    grouped_matmul,
    matmul,
    ragged_gated_matmul,
    ragged_matmul,
)
from ._program import Function, Program, compile
from ._quantize import dequantize, quantize
from ._tensor import QuantizedTensor

__all__ = [
    "Checkpoint",
    "Function",
    "Layer",
    "Program",
    "QuantizedTensor",
    "compile",
    "dequantize",
    "gated_matmul",
    "grouped_matmul",
    "matmul",
    "quantize",
    "ragged_gated_matmul",
    "ragged_matmul",
]

if sys.modules.get("torch"):
    from . import torch as torch
