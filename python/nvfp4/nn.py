"""PyTorch modules with NVFP4 weights, and a call that swaps them into a model."""

from ._models.swap import swap
from ._torch.modules import Linear, SwiGLU

__all__ = ["Linear", "SwiGLU", "swap"]

# Pickles then name this module, which will stay.
Linear.__module__ = SwiGLU.__module__ = __name__
