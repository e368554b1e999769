"""PyTorch modules with NVFP4 weights, and a call that swaps them into a model."""

from ._modules import Linear, SwiGLU
from ._swap import swap

__all__ = ["Linear", "SwiGLU", "swap"]

# Pickles then name this module, which will stay.
Linear.__module__ = SwiGLU.__module__ = __name__
