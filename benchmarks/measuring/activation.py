# mypy: ignore-errors
# Triton has no type information, and reads annotations as its own.
"""The second half of a peer's gated matmul, as one kernel."""

import triton
import triton.language as tl
from torch import Tensor

BLOCK = 1024


@triton.jit
def kernel(stacked, output, n, block: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    inside = columns < n
    gate = tl.load(stacked + 2 * row * n + columns, inside).to(tl.float32)
    up = tl.load(stacked + (2 * row + 1) * n + columns, inside).to(tl.float32)
    tl.store(output + row * n + columns, gate * tl.sigmoid(gate) * up, inside)


def silu_and_multiply(stacked: Tensor, output: Tensor) -> Tensor:
    """Each row of `stacked` is a row of `gate` and then one of `up`."""
    rows, n = output.shape
    kernel[rows, triton.cdiv(n, BLOCK)](stacked, output, n, BLOCK)
    return output
