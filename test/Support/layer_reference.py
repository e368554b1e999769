"""Stacked operands, experts, activations and other libraries' layouts, in NumPy."""

import math

import numpy as np
import nvfp4_reference as reference


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = {
    None: lambda x: x,
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: (
        x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    ),
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * sigmoid(x),
    "squared_relu": lambda x: np.maximum(x, 0) ** 2,
}


def ones(*shape):
    """The values and the row-major scales of matrices of ones."""
    *outer, k = shape
    return reference.Operand(
        np.full((*outer, k // 2), 0x22, np.uint8),
        np.full((*outer, k // 16), 0x38, np.uint8),
    )


def stack(operands):
    """Values and blocked scales, with NaN for padding."""
    parts = [(x.packed, x.blocked_scales(0x7F)) for x in operands]
    return [np.stack(arrays) for arrays in zip(*parts, strict=True)]


def offsets_of(counts):
    return np.cumsum([0, *counts]).astype(np.int32)


def ragged_matmul(lhs, experts, counts):
    """The rows that the experts have."""
    rows = np.split(lhs.values(), offsets_of(counts)[1:])
    products = [x @ w.values().T for x, w in zip(rows[:-1], experts, strict=True)]
    return np.concatenate(products)


def pad_experts(scales, counts, starts, rows):
    """A 2-D buffer of `rows` rows, with each expert's scales blocked at its start."""
    width = -(-scales.shape[1] // 4) * 4
    buffer = np.full(rows * width, 0x7F, np.uint8)
    parts = np.split(scales, offsets_of(counts)[1:])[:-1]
    for part, start in zip(parts, starts, strict=False):
        blocked = reference.block_scales(part, 0x7F).ravel()
        buffer[start * width : start * width + blocked.size] = blocked
    return buffer.reshape(rows, width)
