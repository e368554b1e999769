# RUN: rm -rf %t && mkdir %t && %workload matmul 8x8x64 > %t/x.mlir
# RUN: cd %t && %python %s
"""Programs as editors save them, and as no one should write them."""

import json
import subprocess
from pathlib import Path

TOOLS = [["nvfp4-opt"], ["nvfp4-compile"], ["nvfp4-run", "--device=sim", "--check"]]
TEXT = "// Größe {{{\n" + Path("x.mlir").read_text()
PATH = Path("a 100% é $(b) 'c'.mlir")
TRANSPOSE = b"""!t = tensor<2x2xf32>
func.func @f(%%a: !t) {
  %%dimensions = linalg.transpose ins(%%a : !t) outs(%%a : !t) permutation = %s
  return
}"""


def run(tool, contents):
    PATH.write_bytes(contents)
    return subprocess.run([*tool, PATH], capture_output=True, check=False)


def refused(tool, contents, message):
    done = run(tool, contents)
    assert done.returncode == 1 and message in done.stderr.decode(), (tool, done)


bytecode = run(["nvfp4-opt", "--emit-bytecode"], TEXT.encode()).stdout
windows = "\ufeff" + TEXT.replace("\n", "\r\n")
for tool in TOOLS:
    clean = run(tool, TEXT.encode())
    assert clean.returncode == 0 and clean.stdout
    saved = [windows.encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be")]
    for contents in [*saved, TEXT.replace("\n", "\r").encode("latin-1"), bytecode]:
        done = run(tool, contents)
        assert (done.returncode, done.stdout) == (0, clean.stdout), (tool, done)
    refused(tool, TEXT.encode("utf-16-le"), "without a byte-order mark")
    refused(tool, TEXT.encode("utf-32"), "UTF-32")
    refused(tool, windows.encode("utf-16-le")[:-1], "not valid UTF-16")
    refused(tool, bytecode[:-9], "error")
    refused(tool, b"#a = array<index: 1>", "line 1 has an array<index>")
    refused(tool, b'"a.b"(%x#4000000000) : (i1) -> ()', "names result #4000000000")
    for axes in (b"[1, 0", b"[1, x]", b"[1,]", b"1", b"[%d]" % 2**64):
        refused(tool, TRANSPOSE % axes, "line 3 has a malformed 'permutation'")
assert run(TOOLS[0], TRANSPOSE % b"[0x1, // rows\n0]").returncode == 0


def nestings(n):
    yield "module {" * n + "}" * n
    yield f"#a = {'[' * n}{']' * n}"
    yield f"!t = {'tuple<' * n}i1{'>' * n}"
    yield f"#m = affine_map<(d0) -> ({'-' * (n - 2)}d0)>"
    yield f"#m = affine_map<(d0) -> (d0{' floordiv 2' * (n - 2)})>"
    yield "#a0 = 0\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(n))


for text in nestings(256):
    assert run(TOOLS[0], text.encode()).returncode == 0, text[:40]
for tool, depth in zip(TOOLS, (257, 100_000, 100_000), strict=True):
    for text in nestings(depth):
        refused(tool, text.encode(), "is nested over 256 deep")

# The language server takes documents from its editor, and has room for them.
document = {"uri": "test:///a.mlir", "languageId": "mlir", "version": 1}
document["text"] = f"#a = {'[' * 100_000}{']' * 100_000}"
messages = [
    {"id": 0, "method": "initialize", "params": {"capabilities": {}}},
    {"method": "textDocument/didOpen", "params": {"textDocument": document}},
    {"id": 1, "method": "shutdown"},
    {"method": "exit"},
]
session = "\n// -----\n".join(json.dumps({"jsonrpc": "2.0", **m}) for m in messages)
replies = subprocess.check_output(
    ["nvfp4-lsp-server", "-lit-test"], input=session + "\n", text=True
)
assert '"diagnostics": []' in replies, replies
