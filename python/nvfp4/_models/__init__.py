"""Puts NVFP4 modules into the PyTorch models of others."""
