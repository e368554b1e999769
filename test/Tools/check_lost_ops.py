# RUN: rm -rf %t && mkdir %t && cd %t && env PYTHONPATH=%S/Inputs %python %s
"""--check fails a program that does less, or more, than its source."""

from checking import fails, function, passes

TYPES = {
    "a": "16x32xi8",
    "s": "16x4xf8E4M3FN",
    "c": "16x16xf32",
    "d": "16x16xf32",
    "x": "16x64xf16",
    "q": "16x32xi8",
    "t": "16x4xf8E4M3FN",
    "w": "2x16x32xi8",
    "v": "2x16x4xf8E4M3FN",
    "o": "3xi32",
}
FIRST = "nvfp4.matmul lhs({a_s}) rhs({a_s}) outs({c})"
SECOND = "nvfp4.matmul lhs({a_s}) rhs({a_s}) outs({d})"
QUANTIZE = "nvfp4.quantize ins({x}) outs({q_t})"
DEQUANTIZE = "nvfp4.dequantize ins({a_s}) outs({x})"
RAGGED = "nvfp4.ragged_matmul lhs({a_s}) rhs({w_v}) offsets({o}) outs({c})"
GROUPS = "nvfp4.grouped_matmul lhs({a_s_a_s}) rhs({a_s_a_s}) outs({c_d})"
GROUP = "nvfp4.grouped_matmul lhs({a_s}) rhs({a_s}) outs({c})"

whole = function(TYPES, FIRST)
for op in SECOND, QUANTIZE, DEQUANTIZE, RAGGED:
    fails(whole, function(TYPES, FIRST, op))
fails(function(TYPES), whole)
fails(function(TYPES, GROUP), function(TYPES, GROUPS))
fails(function(TYPES, FIRST, SECOND), whole, saying="should not have been written")

two = whole + function(TYPES, SECOND, name="g")
fails(whole, two, saying="public function 'g', which the program lacks")
fails(two, whole, saying="the source has no function of this name")

# No launch has checked the sizes of a lost op's operands.
dynamic = TYPES | {"d": "?x16xf32"}
fails(
    function(dynamic, FIRST),
    function(dynamic, FIRST, SECOND),
    "--size=arg3_size0=2",
    saying="has the wrong sizes for outs",
)

# A workspace may end up holding anything.
spaced = function(TYPES | {"space": "65536xi8"}, FIRST + " workspace({space})")
assert "f: 256 outputs match" in passes(spaced, "--target=sm_90a")
