"""Copies bytecode from stdin to stdout, with another version of the dialect.

Usage: set_version.py VERSION
"""

import sys

# A small number n is the byte 2n + 1. Section 7, of one byte, holds a version,
# and comes first in the file's first section.
section = b"\x07\x03"
version = bytes([2 * int(sys.argv[1]) + 1])
bytecode = sys.stdin.buffer.read()
start = bytecode.index(section) + len(section)
sys.stdout.buffer.write(bytecode[:start] + version + bytecode[start + 1 :])
