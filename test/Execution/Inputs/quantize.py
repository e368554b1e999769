"""Calls the functions of quantize.mlir: LIBRARY DRIVER [--all]"""

import ctypes
import sys

import numpy as np
from compiled_library import call
from cuda_driver import Driver
from nvfp4_reference import block_scales, hard_to_quantize, quantize

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
random = np.random.default_rng(0)
GARBAGE = 0x7F


def launch(name, *words):
    result = call(library[name], driver.path, words)
    assert result == (0, ""), result


def garbage(*shape):
    return driver.buffer(np.full(shape, GARBAGE, np.uint8))


def narrow(x, element):
    """Returns what is stored for `x`, and the numbers that it stands for."""
    if element == "bf16":
        bits = x.view(np.uint32) >> 16
        return bits.astype(np.uint16), (bits << 16).view(np.float32)
    with np.errstate(over="ignore"):
        x = x.astype({"f16": np.float16, "f32": np.float32}[element])
    return x, x


def check(element, x, g=1, offset=0, gap=0, step=1):
    """Both matrices start `offset` elements into rows that are `gap` too long."""
    stored, x = narrow(np.float32(x), element)
    rows, k = x.shape
    source = np.full((rows, k * step + gap), 6, stored.dtype)
    source[:, offset : offset + k * step : step] = stored
    factor = np.float32(1 / g if element == "f16" else g)
    want = quantize(x, np.float32(1) / factor if element == "f16" else factor)
    want_values = np.full((rows, k // 2 + gap), GARBAGE, np.uint8)
    want_values[:, offset : offset + k // 2] = want.packed
    want_scales = want.blocked_scales(0)

    values, scales = garbage(*want_values.shape), garbage(*want_scales.shape)
    address = driver.buffer(source).address + offset * source.itemsize
    launch(
        f"from_{element}",
        *(address, rows, k, source.shape[1], step),
        *(values.address + offset, rows, k // 2, k // 2 + gap),
        *(scales.address, *scales.shape[:2]),
        driver.buffer(factor).address,
    )
    np.testing.assert_array_equal(scales.read(), want_scales)
    np.testing.assert_array_equal(values.read(), want_values)
    return want


def known_bytes():
    def block(*first):
        values, scales = check("f32", [[*first, *[0] * (16 - len(first))]])
        return f"{scales[0, 0]:02x} {values.tobytes().hex()}"

    assert block() == "00 0000000000000000"
    assert block(*[6000] * 16) == "7e 7777777777777777"
    # Values are divided by the scale once it is rounded, from 1.05 to 1.
    assert block(6.3, 2.55) == "38 5700000000000000"
    assert block(0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6) == "38 2042647600000000"
    assert block(-0.0, -0.1, 6) == "38 8807000000000000"
    assert block(-0.005, 0.005) == "00 0000000000000000"
    assert block(np.inf, -np.inf, 448) == "7f 0000000000000000"
    assert block(1, np.nan) == "7f 0000000000000000"


def ties_and_special_values():
    for element in ("bf16", "f16", "f32"):
        for g in (1, 0.37):
            check(element, hard_to_quantize(random, g), g)
    for g in (2.0**-149, 3e-42, 1e-37, 7e33, 2.0**118):
        check("f32", hard_to_quantize(random, g), g)


def sizes_and_layouts():
    for rows, k in [(0, 16), (3, 0), (1, 16), (7, 464), (129, 96), (33, 1168)]:
        check("bf16", random.normal(size=(rows, k)), 0.01)
    x = random.normal(size=(35, 144))
    for element in ("bf16", "f32"):
        check(element, x, gap=16, offset=8)
        check(element, x, gap=16, offset=1)
        check(element, x, gap=3)
        check(element, x, step=2)


def ties_for_significands(significands):
    """Each batch's scale is 1, so its step is its multiplier."""
    steps = (significands.astype(np.uint32) | 0x3F800000).view(np.float32)[:, None]
    # The other ties are powers of two times these.
    ties = steps * np.float32([0.25, 0.75, 2.5, 3.5, 5])
    around = [np.nextafter(ties, np.float32(to)) for to in (0, np.inf)]
    x = np.concatenate([6 * steps, ties, *around], axis=1)
    want = quantize(x, steps)
    assert (want.scales == 0x38).all()
    buffers = [driver.buffer(x), *(garbage(*a.shape) for a in want)]
    buffers.append(driver.buffer(steps))
    launch("batch", *(word for b in buffers for word in (b.address, len(x))))
    np.testing.assert_array_equal(buffers[1].read(), want.packed)


def many_elements():
    rows, k, period = 799_001, 2688, 1021
    stored, x = narrow(np.float32(random.normal(size=(period, k))), "bf16")
    source = driver.buffer(np.resize(stored, (rows, k)))
    values, scales = garbage(rows, k // 2), garbage(6243, 42, 32, 4, 4)
    launch(
        "from_bf16",
        *(source.address, rows, k, k, 1),
        *(values.address, rows, k // 2, k // 2),
        *(scales.address, *scales.shape[:2]),
        driver.buffer(np.float32(1)).address,
    )
    want = [np.resize(array, (rows, array.shape[1])) for array in quantize(x)]
    assert np.array_equal(values.read(), want[0])
    assert np.array_equal(scales.read(), block_scales(want[1]))


if sys.argv[3:] == ["--all"]:
    for part in np.split(np.arange(1 << 23), 8):
        ties_for_significands(part)
    many_elements()
else:
    known_bytes()
    ties_and_special_values()
    sizes_and_layouts()
    ties_for_significands(np.arange(-8, 248) ** 3 % (1 << 23))
