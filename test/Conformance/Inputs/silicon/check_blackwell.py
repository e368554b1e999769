"""Checks the register instructions that Hopper lacks against the ISA's wording."""

import sys

import arithmetic
import numpy as np
from cuda_driver import Driver
from nvfp4_reference import minifloat_values

HEADER = ".version 8.8\n.target sm_100a\n.address_size 64\n"
SMALL_FORMATS = {"e2m1": (2, 1, 4), "e2m3": (2, 3, 8), "e3m2": (3, 2, 8)}


def floats(bits, name="f32"):
    return arithmetic.as_floats(name, bits)


def bits_of(values):
    values = np.float32(values)
    return np.where(np.isnan(values), 0x7FFFFFFF, values.view("u4")).astype("u8")


def nearest_code(bits, table):
    """Ties go to the even code, and NaN to the largest positive value."""
    half, value = len(table) // 2, floats(bits)
    magnitude = np.fmin(np.abs(value), table.max())
    even_first = np.r_[0:half:2, 1:half:2]
    code = even_first[np.abs(table[even_first] - magnitude[:, None]).argmin(axis=1)]
    return code + half * (np.signbit(value) & ~np.isnan(value))


def scale_code(bits, round_up):
    magnitude = np.abs(floats(bits)).astype("f8")
    powers = np.ldexp(1.0, np.arange(-127, 128))
    below = np.searchsorted(powers, magnitude, "right") - 1
    code = np.searchsorted(powers, magnitude) if round_up else below
    return np.where(np.isnan(magnitude), 255, code.clip(0, 254))


def cases():
    """Each instruction, and its result's bits as a function of its sources' bits."""
    for name, (*fields, stride) in SMALL_FORMATS.items():
        table = minifloat_values(*fields)
        # e2m1x2 needs an 8-bit register.
        narrow = f"cvt.rn.satfinite.{name}x2.f32 x, $f32, $f32; cvt.u32.u{2 * stride}"
        yield (
            f".reg .b{2 * stride} x; {narrow} =u32, x",
            lambda a, b, t=table, s=stride: (
                nearest_code(a, t) << s | nearest_code(b, t)
            ),
        )
        halves = np.float16(table).view("u2").astype("u8")
        mask = (len(table) - 1) * (1 + (1 << stride))
        yield (
            f".reg .b{2 * stride} x; and.b32 word, $u32, {mask}; "
            f"cvt.u{2 * stride}.u32 x, word; cvt.rn.f16x2.{name}x2 =u32, x",
            lambda a, h=halves, s=stride: h[(a >> s) % len(h)] << 16 | h[a % len(h)],
        )
    for mode, up in (("rz", False), ("rp", True)):
        yield (
            f"cvt.{mode}.satfinite.ue8m0x2.f32 =u16, $f32, $f32",
            lambda a, b, up=up: scale_code(a, up) << 8 | scale_code(b, up),
        )
    scales = np.r_[0x40, np.arange(1, 255) << 7, 0x7FFF]
    yield (
        "cvt.rn.bf16x2.ue8m0x2 =u32, $u16",
        lambda a: scales[a >> 8] << 16 | scales[a & 255],
    )
    for name, operation in (
        ("add", np.add),
        ("sub", np.subtract),
        ("mul", np.multiply),
    ):
        yield (
            f"{name}.rn.f32x2 =u64, $u64, $u64",
            lambda a, b, f=operation: (
                bits_of(f(floats(a), floats(b)))
                | bits_of(f(floats(a >> 32), floats(b >> 32))) << 32
            ),
        )
    yield (
        "add.rn.f32.bf16 =f32, $bf16, $f32",
        lambda a, b: bits_of(floats(a, "bf16") + floats(b)),
    )
    yield (
        "fma.rn.f32.f16 =f32, $f16, $f16, $f32",
        lambda a, b, c: bits_of(
            np.float32(floats(a, "f16")) * floats(b, "f16") + floats(c)
        ),
    )
    yield (
        "max.NaN.abs.f32 =f32, $f32, $f32, $f32",
        lambda *sources: bits_of(np.abs([floats(x) for x in sources]).max(axis=0)),
    )
    yield (
        "redux.sync.min.abs.NaN.f32 =f32, $f32, -1",
        lambda a: bits_of(np.abs(floats(a)).reshape(-1, 32).min(axis=1).repeat(32)),
    )


def main(path):
    driver, agreeing = Driver(path), 0
    np.seterr(all="ignore")
    for text, expected in cases():
        kernel = arithmetic.Kernel(text, arithmetic.THREADS, HEADER)
        sources = kernel.make_sources(arithmetic.inputs)
        if np.array_equal(kernel.run(driver, sources)[0], expected(*sources)):
            agreeing += 1
        else:
            print("wrong:", text)
    print(f"{agreeing} of {len(list(cases()))} agree")


if __name__ == "__main__":
    main(sys.argv[1])
