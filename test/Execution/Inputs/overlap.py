"""Calls the functions of overlap.mlir: LIBRARY DRIVER"""

import ctypes
import sys

import numpy as np
from compiled_library import call
from cuda_driver import Driver

library, driver = ctypes.CDLL(sys.argv[1]), Driver(sys.argv[2])
space = driver.buffer(np.zeros(1 << 16, np.uint8)).address
ones = driver.buffer(np.full(512, 0x22, np.uint8)).address
scales = driver.buffer(np.full(512, 0x38, np.uint8)).address


def attempt(name, *words, workspace=space):
    settings = {"workspace": workspace, "workspace_size": 1 << 16}
    return call(getattr(library, name), driver.path, words, **settings)


def expect_refusal(message, name, *words, status=1, **settings):
    result = attempt(name, *words, **settings)
    assert result[0] == status and message in result[1], result


def views_are_refused_just_if_they_share_a_byte():
    rng, arena = np.random.default_rng(0), driver.buffer(np.zeros(2048, np.uint8))
    verdicts = []
    for _ in range(400):
        rows, pairs = rng.integers(1, 7, 2).tolist()
        words, places = [], []
        for columns in (pairs, 2 * pairs):
            step = int(rng.choice([1, 1, 2, 3]))
            pitch = int(rng.choice([36, 48, 72, 37]))
            first = int(rng.integers(100))
            words += [arena.address + first, rows, columns, pitch, step]
            row, column = np.ogrid[:rows, :columns]
            places.append(first + row * pitch + column * step)
        is_shared = bool(np.intersect1d(*places).size)
        refusal = 1, "nvfp4.unpack: expected outs not to overlap ins"
        assert attempt("unpack", *words) == (refusal if is_shared else (0, "")), words
        verdicts.append(is_shared)
    assert 100 < sum(verdicts) < 300


def only_the_residual_may_be_the_output():
    out = driver.buffer(np.ones((16, 32), np.float32))
    c = out.address
    message = "expected outs not to overlap side input 0"
    expect_refusal(message, "residual", ones, scales, c, 1, 32, c, 32)
    expect_refusal(message, "residual", ones, scales, c + 4, 32, 1, c, 32)
    expect_refusal(message, "residual", ones, scales, c, 0, 1, c, 32)
    expect_refusal("overlap lhs values", "residual", c, scales, c, 32, 1, c, 32)
    expect_refusal("overlap lhs scales", "residual", ones, c, c, 32, 1, c, 32)
    assert (out.read() == 1).all()
    assert attempt("residual", ones, scales, c, 32, 1, c, 32) == (0, "")
    assert attempt("residual", ones, scales, c, 32, 1, c + 64, 32) == (0, "")
    assert (out.read() == [65] * 16 + [129] * 16).all()


def groups_are_apart():
    out = driver.buffer(np.zeros((16, 32), np.float32))
    c = out.address
    message = "outs of group 1 not to overlap outs of group 0"
    expect_refusal(message, "groups", ones, ones, scales, c, 32, c + 60, 32)
    message = "outs of group 0 not to overlap lhs values of group 1"
    expect_refusal(message, "groups", ones, c, scales, c, 16, c + 1024, 16)
    assert not out.read().any()
    assert attempt("groups", ones, ones, scales, c, 32, c + 64, 32) == (0, "")
    assert (out.read() == 64).all()


def workspaces_hold_no_operand():
    c = driver.buffer(np.zeros(8192, np.uint8)).address
    message = "expected outs to have no byte in the call's workspace"
    expect_refusal(message, "residual", ones, scales, c, 16, 1, space + 512, 16)
    message = "expected the workspace not to overlap outs"
    expect_refusal(message, "own_workspace", ones, scales, c + 4096, 16, c)


def tensors_are_values():
    x, y, z = (driver.buffer(np.full((16, 64), n, np.float32)) for n in (3, 6, 0))
    a, b, c = x.address, y.address, z.address
    expect_refusal("result 0 not to overlap argument 1", "values", a, b, b, c)
    expect_refusal("result 0 not to overlap result 1", "values", a, b, c, c)
    expect_refusal("workspace not to overlap argument 0", "values", space, b, a, c)
    assert (y.read() == 6).all() and not z.read().any()
    assert attempt("values", b, a, c, b) == (0, "")
    assert (z.read() == 6).all() and (y.read() == 3).all()


def host_memory_is_refused():
    host = np.zeros(1 << 17, np.uint8)
    here = -(-host.ctypes.data // 256) * 256
    c, d = (driver.buffer(np.zeros(4096, np.uint8)).address for _ in range(2))
    message = "expected {} to have its bytes in device memory"
    for name, words in {
        "lhs values": (here, scales, c, 16, 1, c, 16),
        "side input 0": (ones, scales, here, 16, 1, c, 16),
        "outs": (ones, scales, c, 16, 1, here, 16),
    }.items():
        expect_refusal(message.format(name), "residual", *words)
    far = ones, scales, c, 16, 1, d, 1 << 37
    expect_refusal(message.format("outs"), "residual", *far)
    message = "expected the workspace to be in device memory"
    expect_refusal(message, "values", c, c, d, c, status=2, workspace=here)
    assert not host.any()


views_are_refused_just_if_they_share_a_byte()
only_the_residual_may_be_the_output()
groups_are_apart()
workspaces_hold_no_operand()
tensors_are_values()
host_memory_is_refused()
