"""Runs each instruction of instructions.txt on edge cases and random values."""

import functools
import re
from pathlib import Path

import numpy as np
from probe import HEADER, Approximate, noise

THREADS = 4096
#: Only this many results of an approximation are kept.
APPROXIMATE_THREADS = 32
#: Exponent and fraction bits.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
#: For these, any NaN counts as any other: the simulator does not model payloads.
KEEPS_NAN_PAYLOADS = re.compile(r"\.f64|cvt\.f32\.bf16")
TYPE = re.compile(r"pred|(?:[bus]|b?f|tf)\d+(?:x2)?|e\dm\dx2")


def expand(line):
    match = re.search(r"\(([^()]*)\)", line)
    if not match:
        return [line]
    before, after = line[: match.start()], line[match.end() :]
    return [x for part in match[1].split("/") for x in expand(before + part + after)]


def width(name):
    if name in ("n", "pred"):
        return 32
    if name.startswith("e"):
        return 16
    return int(re.search(r"\d+", name)[0]) * (2 if name.endswith("x2") else 1)


def float_samples(name, bits):
    """32 edge cases, and ordinary values of which some are ties when narrowed."""
    exponent_bits, fraction_bits = FLOATS[name]
    unit, sign = 1 << fraction_bits, 1 << (exponent_bits + fraction_bits)
    one, infinity = sign // 2 - unit, sign - unit
    edges = [0, 1, unit - 1, unit, unit + 1, one - unit, one - 1, one, one + 1]
    edges += [one + unit // 2, one + unit + unit // 4, one + 8 * unit + 3 * unit // 4]
    edges += [infinity - 1, infinity, infinity + 1, infinity + unit // 2 + 5]
    spread = np.uint64(4 if name == "f16" else 36)
    exponent = np.uint64(one // unit) + (bits >> 52) % (2 * spread) - spread
    cleared = (bits >> 56) % (2 * fraction_bits) // 2 * (bits >> 62 & 1)
    ordinary = exponent * unit + (bits % unit >> cleared << cleared)
    return edges + [x | sign for x in edges], ordinary | (bits >> 63) * sign


def integer_samples(size, bits):
    top = 1 << (size - 1)
    edges = [0, 1, 2, 3, 7, 31, 32, 127, 128, 255, 256, top // 2, top - 2, top - 1]
    edges += [1 << (size // 2), (1 << (size * 3 // 4)) + 1]
    return edges + [~x % (2 * top) for x in edges], bits >> (bits % 64)


@functools.cache
def inputs(name, position):
    """Every pair of edge cases for the first two sources, then random values."""
    bits = noise((name, position), THREADS, np.uint64)
    if name in ("n", "pred"):
        # Some warps get one value in all their lanes.
        uniform = np.arange(THREADS) // 32 % 4 == 3
        bits = np.where(uniform, bits[::32].repeat(32), bits)
        return bits % (70 if name == "n" else 2)
    if name.endswith("16x2"):
        return inputs(name[:-2], position) | inputs(name[:-2], position + 1) << 16
    if name in FLOATS:
        edges, ordinary = float_samples(name, bits)
    else:
        edges, ordinary = integer_samples(width(name), bits)
    choice = {0: np.arange(1024) % 32, 1: np.arange(1024) // 32}
    values = bits.copy()
    values[:1024] = np.array(edges, np.uint64)[choice.get(position, bits[:1024] % 32)]
    values[1024:3072] = ordinary[1024:3072]
    return values & np.uint64((1 << width(name)) - 1)


def approximate_inputs(name, position):
    """Zeros, infinities and NaN, then values from -3 to 3."""
    if name.endswith("x2"):
        low, high = (approximate_inputs(name[:-2], position + i) for i in (0, 1))
        return low | high << 16
    values = noise(position, APPROXIMATE_THREADS, np.int16) * (3 / 32768)
    values[:5] = np.roll([0, -0.0, np.inf, -np.inf, np.nan], position)
    if name == "bf16":
        return (values.astype("f4").view("u4") >> 16).astype("u8")
    size = width(name) // 8
    return values.astype(f"f{size}").view(f"u{size}").astype("u8")


def as_floats(name, results):
    element = name.removesuffix("x2")
    size = width(element) // 8
    bits = results.astype(f"u{width(name) // 8}").view(f"u{size}")
    if element == "bf16":
        return (bits.astype("u4") << 16).view("f4")
    return bits.view(f"f{size}")


class Kernel:
    """A kernel in which each thread runs `text` on its own 64-bit slots."""

    def __init__(self, text, threads, header=HEADER):
        self.threads, self.sources, self.results = threads, [], []
        mnemonic = text.split()[0].split(".")
        types = [part for part in mnemonic if TYPE.fullmatch(part)]
        before, after = [], []

        def operand(match):
            kind = types[-(match[2] == "T")] if match[2] in "DT" else match[2]
            is_source = match[1] == "$"
            slots = self.sources if is_source else self.results
            offset = len(slots) * threads * 8
            register = f"x{len(self.sources) + len(self.results)}"
            slots.append(kind)
            stored = f"b{width(kind)}"
            word = "word" if kind == "pred" else register
            before.append(f".reg .{'pred' if kind == 'pred' else stored} {register};")
            if is_source:
                before.append(f"ld.global.{stored} {word}, [in+{offset}];")
                if kind == "pred":
                    before.append(f"setp.ne.b32 {register}, word, 0;")
            else:
                if kind == "pred":
                    after.append(f"selp.b32 word, 1, 0, {register};")
                after.append(f"st.global.{stored} [out+{offset}], {word};")
            return register

        instruction = re.sub(r"([=$])(\w+)", operand, text)
        body = "\n".join([*before, instruction + ";", *after])
        self.ptx = f"""{header}
            .entry probe(.param .u64 sources, .param .u64 results) {{
              .reg .b32 word, thread;
              .reg .b64 in, out;
              mov.u32 word, %ctaid.x;
              mov.u32 thread, %tid.x;
              mad.lo.u32 thread, word, 32, thread;
              ld.param.u64 in, [sources];
              ld.param.u64 out, [results];
              mad.wide.u32 in, thread, 8, in;
              mad.wide.u32 out, thread, 8, out;
              {body}
              ret;
            }}"""

    def make_sources(self, make):
        return np.stack([make(name, i) for i, name in enumerate(self.sources)])

    def run(self, driver, sources):
        results = driver.buffer(np.zeros((len(self.results), self.threads), "u8"))
        arguments = [driver.buffer(sources), results]
        driver.launch(driver.kernel(self.ptx), arguments, self.threads // 32, 32)
        return results.read()


def cases():
    """Each instruction's text, and the errors that it is allowed."""
    lines = Path(__file__).with_name("instructions.txt").read_text().splitlines()
    for line in lines:
        if line and not line.startswith("#"):
            pattern, _, errors = line.partition(" ~ ")
            for text in expand(pattern):
                yield text, [float(error) for error in errors.split()]


def run(driver, text, errors):
    if not errors:
        kernel = Kernel(text, THREADS)
        results = kernel.run(driver, kernel.make_sources(inputs))
        name = kernel.results[0]
        if name in FLOATS and KEEPS_NAN_PAYLOADS.search(text):
            results[0, np.isnan(as_floats(name, results[0]))] = (1 << width(name)) - 1
        return results
    kernel = Kernel(text, APPROXIMATE_THREADS)
    results = kernel.run(driver, kernel.make_sources(approximate_inputs))
    return Approximate(as_floats(kernel.results[0], results[0]), *errors)


def probes(driver):
    for text, errors in cases():
        yield text, functools.partial(run, driver, text, errors)
