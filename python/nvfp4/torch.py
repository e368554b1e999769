"""Registers `torch.ops.nvfp4`, for loading an exported graph that holds them.

For all else, this is imported when a tensor is first seen.
"""

from ._torch import library as _library  # noqa: F401
