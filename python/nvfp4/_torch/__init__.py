"""The tensors, ops and modules of PyTorch, which is optional."""
