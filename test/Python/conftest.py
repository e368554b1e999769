"""Fixtures for the tests of the Python package."""

import os

import numpy as np
import nvfp4
import nvfp4_reference as reference
import pytest


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    os.environ["NVFP4_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path_factory.mktemp("inductor"))


@pytest.fixture(scope="session")
def device():
    return os.environ.get("NVFP4_TEST_DEVICE", "sim")


@pytest.fixture
def draw():
    """Makes a random operand, for the package and for the reference."""
    rng = np.random.default_rng(0)

    def make(rows, k, convert=np.asarray, global_scale=None):
        operand = reference.Operand.random(rng, rows, k)
        arrays = convert(operand.packed), convert(operand.blocked_scales(0x7F))
        return nvfp4.QuantizedTensor(*arrays, global_scale), operand

    return make


@pytest.fixture
def assert_close():
    def check(actual, expected):
        if not isinstance(actual, np.ndarray):
            name = str(actual.dtype).removeprefix("torch.")
            actual = actual.cpu().double().numpy()
        else:
            name, actual = actual.dtype.name, actual.astype(np.float64)
        assert reference.count_mismatches(actual, expected, name) == 0

    return check
