"""Replaces the kernels of the module on stdin by the PTX in a file."""

import re
import sys
from pathlib import Path

ptx = "".join(f"\\{byte:02X}" for byte in Path(sys.argv[1]).read_bytes())
target = '#nvvm.target<chip = "sm_100a">'
binary = f'gpu.binary @kernels [#gpu.object<{target}, assembly = "{ptx}">]'
before, after = re.split(r"(?ms)gpu\.module @kernels .*?^  }", sys.stdin.read())
print(before + binary + after)
