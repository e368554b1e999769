"""Writes MLIR programs, compiles them, and calls them on arrays."""
