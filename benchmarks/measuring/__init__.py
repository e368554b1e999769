"""Checks and times matmuls on a Hopper GPU, through PyTorch."""
