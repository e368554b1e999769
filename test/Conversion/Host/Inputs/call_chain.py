"""Prints COUNT functions, each of which calls the one before it twice."""

import sys

print("func.func @f0() { return }")
for number in range(1, int(sys.argv[1])):
    call = f"call @f{number - 1}() : () -> ()\n"
    print(f"func.func @f{number}() {{ {call * 2} return }}")
