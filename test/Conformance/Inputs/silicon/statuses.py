"""Probes the driver's answers to good and bad calls."""

import ctypes
import functools
import subprocess
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
import transfers
from cuda_driver import Driver, DriverError, Element
from probe import HEADER


def outcome(action):
    try:
        result = action()
    except DriverError as error:
        return error.name
    return str(result) if isinstance(result, int | str) else "CUDA_SUCCESS"


def entry(directives="", body="", header=HEADER):
    return f"{header}.entry probe(.param .u64 x) {directives} {{ {body} ret; }}"


def tensor_map_cases(driver):
    address = driver.buffer(np.zeros(4096, np.uint8)).address
    good = {"element": Element.U8, "address": address, "dims": [256, 8]}
    good |= {"strides": [256], "box": [64, 4]}
    cube = {"dims": [16, 4, 4], "strides": [32, 128], "box": [16, 2, 2]}
    changes = [
        {},
        *({"element": element} for element in (8, 13, 14, 16)),
        *({"dims": dims} for dims in ([], [0, 8], [1, 1], [1024, 8], [256, 0])),
        *({"dims": [256, size]} for size in (2**32, 2**32 + 1)),
        {"dims": [16] * 6, "strides": [16] * 5, "box": [16] * 6},
        {"dims": [256], "strides": [], "box": [64]},
        *({"strides": [x]} for x in (0, 16, 264, 2**40 - 16, 2**40)),
        *({"box": box} for box in ([0, 4], [8, 4], [24, 4], [256, 256], [272, 4])),
        *({"box": [64, rows]} for rows in (0, 9, 257)),
        *({"box": [256, rows], "element": 7} for rows in (227, 228, 229, 256)),
        *({"swizzle": swizzle} for swizzle in (1, 2, 3, 4, 7)),
        *({"element_strides": x} for x in ([0, 1], [2, 1], [9, 1], [1, 8], [1, 9])),
        *({"nan_fill": True, "element": element} for element in (0, 3, 6, 8)),
        {"interleave": 1},
        *(cube | {"interleave": x, "swizzle": y} for x in (1, 2) for y in (0, 1, 2)),
    ]
    for change in changes:
        yield f"tensor map {change}", lambda x=change: driver.tensor_map(**good | x)
    for name, value in (("+8", address + 8), ("+16", address + 16), ("null", 0)):
        arguments = good | {"address": value}
        yield f"tensor map at {name}", lambda x=arguments: driver.tensor_map(**x)


def launch_cases(driver):
    def launch(directives="", body="", attributes=(), **options):
        kernel = driver.kernel(entry(directives, body))
        for attribute in attributes:
            driver.call("cuFuncSetAttribute", kernel, *attribute)
        driver.launch(kernel, [np.uint64(0)], **options)

    uses_shared = (
        ".shared .b32 s[256]; .reg .b32 r; mov.u32 r, 0; st.volatile.shared.b32 [s], r;"
    )
    pair = ".reqnctapercluster 2"
    cases = [
        *({"grid": grid} for grid in (0, [1, 65536], [1, 1, 65536], 2**31)),
        *({"block": x} for x in (0, 1024, 1025, [32, 33], [1, 1, 64], [1, 1, 65])),
        *({"shared_bytes": size} for size in (232448, 232449)),
        *({"shared_bytes": size, "body": uses_shared} for size in (231424, 231425)),
        *({"directives": ".reqntid 64", "block": x} for x in (32, 64, 128, [32, 2])),
        *({"directives": ".maxntid 64", "block": x} for x in (32, 65, [32, 2])),
        *({"grid": 48, "cluster": x} for x in (1, 3, 5, 8, 12, 16, [2, 0])),
        *({"grid": 96, "cluster": x, "attributes": [(14, 1)]} for x in (16, 32)),
        *({"directives": pair, "grid": 4, "cluster": x} for x in (None, 1, 2, 4)),
        {"directives": pair, "grid": 3},
        *({"directives": ".explicitcluster", "cluster": x} for x in (None, 1)),
        *({"directives": ".maxclusterrank 2", "grid": 4, "cluster": x} for x in (2, 4)),
        *({"attributes": [x]} for x in ((0, 64), (8, -1), (9, 50), (9, 101))),
    ]
    for case in cases:
        name = str(case).replace(uses_shared, "1 KiB of shared memory")
        yield f"launch {name}", functools.partial(launch, **case)

    kernel = driver.kernel(entry())
    for size in (49152, 49153):
        arguments = (
            1,
            1,
            1,
            1,
            1,
            1,
            size,
            None,
            (ctypes.c_char_p * 1)(bytes(8)),
            None,
        )
        call = functools.partial(driver.call, "cuLaunchKernel", kernel, *arguments)
        yield f"launch with {size} shared bytes and no opt-in", call
    arguments = (kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    yield "launch without parameters", lambda: driver.call("cuLaunchKernel", *arguments)

    def launch_packed(kernel, size):
        buffer, size = ctypes.create_string_buffer(64), c_size_t(size)
        extra = (c_void_p * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size))
        driver.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, extra)

    for size in (0, 4, 8, 9, 16):
        call = functools.partial(launch_packed, kernel, size)
        yield f"launch with 8 bytes of parameters packed in {size}", call

    def query(function, *arguments):
        value = c_int()
        driver.call(function, byref(value), *arguments)
        return value.value

    occupancy = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    for threads, size in (
        (32, 0),
        (192, 0),
        (1024, 0),
        (1025, 0),
        (64, 20000),
        (64, 50000),
    ):
        call = functools.partial(query, occupancy, kernel, threads, c_size_t(size))
        yield f"occupancy of {threads} threads and {size} bytes", call
    kernel = driver.kernel(entry(f".maxntid 96 {pair}", uses_shared))
    for attribute in (0, 1, 5, 6, 8, 9, 10, 11, 12, 14):
        call = functools.partial(query, "cuFuncGetAttribute", attribute, kernel)
        yield f"function attribute {attribute}", call
    for attribute in (
        *range(1, 13),
        39,
        41,
        75,
        76,
        81,
        82,
        97,
        106,
        111,
        120,
        127,
        999,
    ):
        call = functools.partial(query, "cuDeviceGetAttribute", attribute, 0)
        yield f"device attribute {attribute}", call


def module_cases(driver):
    for target in ("sm_80", "sm_90", "sm_90a", "sm_100", "sm_100a"):
        ptx = entry(header=HEADER.replace("sm_90a", target).replace("8.5", "8.7"))
        yield f"load PTX for {target}", functools.partial(driver.kernel, ptx)
    texts = {"nothing": "", "prose": "not a module", "unfinished PTX": entry()[:-1]}
    for name, text in texts.items():
        yield f"load {name}", functools.partial(driver.module, text)
    yield "missing kernel", lambda: driver.kernel(entry(), "other")
    missing = (byref(c_void_p()), b"/nonexistent.ptx")
    yield "missing file", lambda: driver.call("cuModuleLoad", *missing)


def call_cases(driver):
    address = driver.buffer(np.zeros(1024, np.uint8)).address
    host, out = ctypes.create_string_buffer(4096), byref(c_uint64())
    event, stream = c_void_p(), c_void_p()
    driver.call("cuEventCreate", byref(event), 0)
    start, size = c_uint64(address), c_size_t
    calls = {
        "bad flags": ("cuInit", 1),
        "no such device": ("cuDeviceGet", out, 99),
        "zero bytes": ("cuMemAlloc_v2", out, size(0)),
        "a petabyte": ("cuMemAlloc_v2", out, size(1 << 50)),
        "null": ("cuMemFree_v2", c_uint64(0)),
        "inside an allocation": ("cuMemFree_v2", c_uint64(address + 16)),
        "past the end": ("cuMemcpyHtoD_v2", start, host, size(1025)),
        "nothing to null": ("cuMemcpyHtoD_v2", c_uint64(0), host, size(0)),
        "from null": ("cuMemcpyDtoH_v2", host, c_uint64(0), size(4)),
        "misaligned": ("cuMemsetD32_v2", c_uint64(address + 2), 0, size(4)),
        "too many": ("cuMemsetD8_v2", start, 0, size(1025)),
        "host memory": ("cuPointerGetAttribute", out, 2, host),
        "device memory": ("cuPointerGetAttribute", out, 2, start),
        "its host pointer": ("cuPointerGetAttribute", out, 4, start),
        "not allocated": ("cuMemGetAddressRange_v2", out, out, host),
        "not registered": ("cuMemHostUnregister", host),
        "not pinned": ("cuMemFreeHost", host),
        "unknown flags": ("cuStreamCreate", byref(stream), 8),
        "the default stream": ("cuStreamDestroy_v2", None),
        "never recorded": ("cuEventElapsedTime_v2", out, event, event),
        "unrecorded": ("cuEventQuery", event),
        "unknown symbol": ("cuGetProcAddress_v2", b"cuNothing", out, 12000, 0, None),
    }
    for name, call in calls.items():
        yield f"{call[0]}: {name}", functools.partial(driver.call, *call)

    def without_context(*call):
        context = c_void_p()
        driver.call("cuCtxPopCurrent_v2", byref(context))
        status = driver.status(*call)
        driver.call("cuCtxPushCurrent_v2", context)
        return status

    for call in (
        ("cuMemAlloc_v2", out, size(16)),
        ("cuCtxSynchronize",),
        ("cuCtxGetDevice", out),
        ("cuModuleLoadData", out, entry().encode()),
    ):
        yield f"{call[0]}: no context", functools.partial(without_context, *call)


def run_body(driver, body):
    kernel = driver.kernel(entry(body=f".reg .b64 a; ld.param.u64 a, [x]; {body}"))
    driver.launch(kernel, [driver.buffer(np.zeros(64, np.uint8))])


def bad_copy(driver, origin, **options):
    transfers.copy(driver, Element.U8, [64, 8], [32, 4], origin, **options)


FAULTS = {
    "trap": lambda x: run_body(x, "trap;"),
    "store to null": lambda x: run_body(x, "mov.u64 a, 0; st.global.b64 [a], a;"),
    "misaligned store": lambda x: run_body(x, "st.global.b64 [a+4], a;"),
    "misaligned tile": lambda x: bad_copy(x, [0, 0], offset=16),
    "misaligned coordinate": lambda x: bad_copy(x, [4, 0]),
    "negative store origin": lambda x: bad_copy(x, [0, -1], operation="store"),
}


def probes(driver):
    for cases in (tensor_map_cases, launch_cases, module_cases, call_cases):
        for name, action in cases(driver):
            yield name, functools.partial(outcome, action)
    # A fault ruins its process's context.
    for name in FAULTS:
        command = [sys.executable, __file__, driver.path, name]
        yield (
            f"fault: {name}",
            lambda x=command: subprocess.check_output(x, text=True).strip(),
        )


def main(path, fault):
    driver = Driver(path)
    status = outcome(lambda: FAULTS[fault](driver))
    print(status, "then", outcome(lambda: driver.buffer(np.zeros(1))))


if __name__ == "__main__":
    main(*sys.argv[1:])
