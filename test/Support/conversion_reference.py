"""What the conversion ops mean. Uses neither compiler nor simulator."""

import numpy as np
from nvfp4_reference import Operand


def every_product():
    """A matrix in which every scale byte meets every value code."""
    rng = np.random.default_rng(0)
    rows, blocks = 131, 5
    codes = rng.permuted(
        np.tile(np.arange(16, dtype=np.uint8), (rows, blocks, 1)), axis=2
    )
    codes = codes.reshape(rows, -1)
    scales = np.arange(rows * blocks).astype(np.uint8).reshape(rows, blocks)
    return Operand(codes[:, 0::2] | codes[:, 1::2] << 4, scales)


def expected_outputs(operand):
    """Unpacked values, packed ones, blocked scales, and products in f32 and f16."""
    rows, size = operand.packed.shape
    codes = np.stack([operand.packed % 16, operand.packed // 16], axis=-1)
    return [
        codes.reshape(rows, 2 * size),
        operand.packed,
        operand.blocked_scales(),
        operand.values().astype(np.float32),
        operand.values().astype(np.float16),
    ]
