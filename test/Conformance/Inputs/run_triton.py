"""Runs a Triton tl.dot_scaled kernel, compiled for the B200, and checks the result."""

import argparse
import importlib.metadata
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from build_cache import cached_build
from cuda_driver import Driver, Element
from nvfp4_reference import Operand, count_mismatches, matmul

SOURCE = Path(__file__).with_name("triton_kernels.py")
TENSORS = {"a": "u8", "a_scales": "fp8e4nv", "b": "u8", "b_scales": "fp8e4nv"}
TENSORS["c"] = "fp16"


def compile_kernel(directory, kernel, tile, warps, stages, specialize):
    # Triton is slow to import, and a cached build does not need it.
    import triton
    import triton_kernels
    from triton.backends.compiler import GPUTarget

    m, n, k = tile
    if kernel == "descriptors":
        blocks = [[m, k // 2], [m // 128, k // 64, 2, 256]]
        blocks += [[n, k // 2], [n // 128, k // 64, 2, 256], [m, n]]
        signature = {
            name: f"tensordesc<{element}{block}>"
            for (name, element), block in zip(TENSORS.items(), blocks, strict=True)
        }
        aligned = [6, 7]
    else:
        signature = {name: f"*{element}" for name, element in TENSORS.items()}
        aligned = [0, 1, 2, 3, 4, 6, 7]
    constants = {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "SPECIALIZE": specialize}
    signature |= dict.fromkeys("mnk", "i32") | dict.fromkeys(constants, "constexpr")
    hints = {(index,): [["tt.divisibility", 16]] for index in aligned}
    source = triton.compiler.ASTSource(
        getattr(triton_kernels, kernel), signature, constants, hints
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRITON_CACHE_DIR"] = scratch
        compiled = triton.compile(
            source,
            target=GPUTarget("cuda", 100, 32),
            options={"num_warps": warps, "num_stages": stages},
        )
        (directory / "kernel.ptx").write_text(compiled.asm["ptx"])
    wanted = ["shared", "num_warps", "tensordesc_meta"]
    metadata = {name: getattr(compiled.metadata, name) for name in wanted}
    (directory / "metadata.json").write_text(json.dumps(metadata))


def build(**settings):
    inputs = [SOURCE.read_text(), Path(__file__).read_text(), repr(settings)]
    inputs.append(importlib.metadata.version("triton"))
    return cached_build(inputs, lambda path: compile_kernel(path, **settings))


def descriptor_arguments(driver, buffer, layout):
    """Triton passes a descriptor as a tensor map, then the sizes and the strides."""
    strides = np.cumprod([1, *buffer.shape[:0:-1]])
    tensor_map = driver.tensor_map(
        Element.F16 if buffer.dtype == np.float16 else Element.U8,
        buffer.address,
        buffer.shape[::-1],
        (strides[1:] * buffer.dtype.itemsize).tolist(),
        layout["block_size"][::-1],
        layout["swizzle"],
    )
    return [tensor_map, *np.int32(buffer.shape), *np.int64(strides[::-1])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver")
    parser.add_argument("kernel", choices=["descriptors", "pointers"])
    parser.add_argument("--tile", type=int, nargs=3, default=[128, 128, 256])
    parser.add_argument("--warps", type=int, default=4)
    parser.add_argument("--stages", type=int, default=3)
    parser.add_argument("--specialize", action="store_true")
    parser.add_argument("--problem", type=int, nargs=3, default=[200, 400, 1280])
    settings = vars(parser.parse_args())
    driver, (m, n, k) = Driver(settings.pop("driver")), settings.pop("problem")
    directory = build(**settings)
    metadata = json.loads((directory / "metadata.json").read_text())

    rng = np.random.default_rng(2)
    a, b = Operand.random(rng, m, k), Operand.random(rng, n, k)
    arrays = []
    for operand in (a, b):
        atoms = operand.blocked_scales()
        arrays += [operand.packed, atoms.reshape(*atoms.shape[:2], 2, 256)]
    buffers = [driver.buffer(x) for x in [*arrays, np.full((m, n), np.nan, "f2")]]
    arguments = buffers
    if settings["kernel"] == "descriptors":
        layouts = zip(buffers, metadata["tensordesc_meta"], strict=True)
        arguments = [x for pair in layouts for x in descriptor_arguments(driver, *pair)]

    unused_scratch = [np.uint64(0)] * 2
    driver.launch(
        driver.kernel((directory / "kernel.ptx").read_text()),
        [*arguments, *np.int32([m, n, k]), *unused_scratch],
        [-(-m // settings["tile"][0]), -(-n // settings["tile"][1])],
        32 * metadata["num_warps"],
        shared_bytes=metadata["shared"],
    )
    wrong = count_mismatches(buffers[-1].read(), matmul(a, b))
    print(f"{wrong} of {m * n} elements wrong")


if __name__ == "__main__":
    main()
