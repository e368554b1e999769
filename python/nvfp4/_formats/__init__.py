"""How numbers are stored: the encoding, its rounding, and its scales."""
