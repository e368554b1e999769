"""Probes wgmma: its arithmetic, its fragments and its layouts in shared memory."""

import functools
import itertools

import numpy as np
from probe import HEADER, noise

THREADS = 128
#: Shared memory holds A from 0 and B from half of this.
SHARED_BYTES = 32768
#: Of each float type: the word that holds it, and its mantissa and exponent bits.
FLOATS = {
    "f32": (np.uint32, 23, 8),
    "tf32": (np.uint32, 23, 8),
    "f16": (np.uint16, 10, 5),
    "bf16": (np.uint16, 7, 8),
    "e4m3": (np.uint8, 3, 4),
    "e5m2": (np.uint8, 2, 5),
}
#: The result, A and B.
TYPES = [
    "f32.f16.f16", "f32.bf16.bf16", "f16.f16.f16", "f32.tf32.tf32",
    "f32.e4m3.e4m3", "f32.e5m2.e4m3", "f16.e4m3.e5m2",
]  # fmt: skip
INTEGER_TYPES = ["s32.s8.s8", "s32.u8.s8", "satfinite.s32.s8.u8"]
DEPTHS = {"tf32": 8, "f16": 16, "bf16": 16}
#: The biased exponents to draw from, given the bias.
EXPONENTS = {
    "close": lambda bias: range(bias - 1, bias + 2),
    "spread": lambda bias: range(max(bias - 12, 0), bias + 5),
    "subnormal": lambda bias: [0, 0, 0, 1, 2],
    "large": lambda bias: [bias, 2 * bias],
    "any": lambda bias: range(2 * bias + 2),
    "rarely special": lambda bias: [0, bias] * 20 + [2 * bias + 1],
}
#: A descriptor's code for each span of swizzling.
SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}


def draw(name, element, exponents, size):
    """`size` bytes of numbers. One in eight has no mantissa bit set."""
    if element not in FLOATS:
        return noise(name, size)
    word, mantissa, exponent = FLOATS[element]
    count = size // np.dtype(word).itemsize
    choices = np.array(EXPONENTS[exponents](2 ** (exponent - 1) - 1), word)
    picks = noise((name, "picks"), count, np.uint16)
    kept = np.where(picks % 8, 2**mantissa - 1, 0) + 2 ** (mantissa + exponent)
    bits = noise(name, count, word) & kept.astype(word)
    return (bits | choices[picks // 8 % len(choices)] << word(mantissa)).view(np.uint8)


def descriptor(name, offset, swizzle):
    leading, stride = (1024, 2048) if swizzle else (128, 256)
    fields = offset >> 4 | leading << 12 | stride << 28 | SWIZZLES[swizzle] << 62
    return f"add.u64 {name}, base, {fields:#x};"


def run(driver, name, types, exponents=("close",) * 3, *, n=16, **form):
    """The accumulators after two MMAs in a row."""
    result, a, b = types.split(".")[-3:]
    count = n // (4 if result == "f16" else 2)
    results = ", ".join(f"d{i}" for i in range(count))
    in_registers = form.get("registers", False)
    flags = [*form.get("signs", (1, 1))] if a in FLOATS else []
    if a in ("f16", "bf16"):
        flags += form.get("transposed", (0, 0))[in_registers:]
    steps = "".join(
        f"wgmma.mma_async.sync.aligned.m64n{n}k{DEPTHS.get(a, 32)}.{types} "
        f"{{{results}}}, {'{a0, a1, a2, a3}' if in_registers else 'left'}, right, "
        f"{', '.join(map(str, [accumulates, *flags]))};"
        for accumulates in (int(form.get("accumulates", True)), 1)
    )
    offset, swizzle = form.get("offset", 0), form.get("swizzle", 0)
    ptx = f"""{HEADER}
    .extern .shared .align 1024 .b8 staged[];
    .entry probe(.param .u64 sums, .param .u64 inputs) {{
      .reg .pred p;
      .reg .b32 thread, at, to, a<4>, d<{count}>;
      .reg .b64 out, in, from, base, left, right;
      mov.u32 thread, %tid.x;
      ld.param.u64 out, [sums];
      ld.param.u64 in, [inputs];
      mad.wide.u32 out, thread, {4 * count}, out;
      mad.lo.u32 at, thread, 16, {SHARED_BYTES};
    copy:
      sub.u32 at, at, {16 * THREADS};
      mad.wide.u32 from, at, 1, in;
      ld.global.v4.b32 {{a0, a1, a2, a3}}, [from];
      mov.u32 to, staged;
      add.u32 to, to, at;
      st.shared.v4.b32 [to], {{a0, a1, a2, a3}};
      setp.ge.u32 p, at, {16 * THREADS};
      @p bra copy;
      fence.proxy.async;
      bar.sync 0;
      mov.u32 to, staged;
      shr.u32 to, to, 4;
      cvt.u64.u32 base, to;
      {descriptor("left", offset, swizzle)}
      {descriptor("right", SHARED_BYTES // 2 + offset, swizzle)}
      {"".join(f"ld.global.b32 d{i}, [out+{4 * i}];" for i in range(count))}
      wgmma.fence.sync.aligned;
      {steps}
      wgmma.commit_group.sync.aligned;
      wgmma.wait_group.sync.aligned 0;
      {"".join(f"st.global.b32 [out+{4 * i}], d{i};" for i in range(count))}
      ret;
    }}"""
    sums = driver.buffer(draw((name, "d"), result, exponents[0], 4 * count * THREADS))
    inputs = [
        draw((name, side), element, exponents[side], SHARED_BYTES // 2)
        for side, element in ((1, a), (2, b))
    ]
    arguments = [sums, driver.buffer(np.concatenate(inputs))]
    driver.launch(driver.kernel(ptx), arguments, 1, THREADS, shared_bytes=SHARED_BYTES)
    return sums.read()


def cases():
    mixtures = [(kind,) * 3 for kind in EXPONENTS] + [
        ("close", "subnormal", "large"),
        ("subnormal", "subnormal", "close"),
        ("spread", "close", "close"),
    ]
    for types, exponents in itertools.product(TYPES, mixtures):
        yield types, {"exponents": exponents}
    for types in TYPES + INTEGER_TYPES:
        yield types, {}
        yield types, {"registers": True}
        yield types, {"accumulates": False}
    for types in TYPES[:2]:
        for n in (8, 104, 256):
            yield types, {"registers": True, "n": n}
        for signs in ((-1, 1), (1, -1), (-1, -1)):
            yield types, {"signs": signs}
    for swizzle in SWIZZLES:
        for transposed in ((0, 0), (1, 0), (0, 1)):
            yield TYPES[0], {"swizzle": swizzle, "transposed": transposed, "n": 48}
    for offset in (32, 64, 96):
        yield TYPES[0], {"swizzle": 128, "offset": offset, "registers": True}


def probes(driver):
    for types, form in cases():
        name = ", ".join([types, *(f"{key} {value}" for key, value in form.items())])
        yield name, functools.partial(run, driver, name, types, **form)
