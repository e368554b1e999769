"""Fixtures for the tests of the Python package."""

import os

import layer_reference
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

    def make(rows, k, convert=np.asarray, global_scale=None, **options):
        operand = reference.Operand.random(rng, rows, k)
        arrays = convert(operand.packed), convert(operand.blocked_scales(0x7F))
        return nvfp4.QuantizedTensor(*arrays, global_scale, **options), operand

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


@pytest.fixture(params=["sm_100a", "sm_90a"])
def where(request, device):
    """Options for each target. A run on a GPU uses it for its own target."""
    return {"device": "sim" if device == "sim" else "auto", "target": request.param}


@pytest.fixture
def draw_stack():
    """As `draw`, for a batch or for experts. The reference gets a list."""
    rng = np.random.default_rng(1)

    def make(count, rows, k, convert=np.asarray, **options):
        operands = [reference.Operand.random(rng, rows, k) for _ in range(count)]
        arrays = map(convert, layer_reference.stack(operands))
        return nvfp4.QuantizedTensor(*arrays, **options), operands

    return make


@pytest.fixture
def assert_quantized():
    """Checks an NVFP4 result against the recipe, applied to the float32 result."""

    def check(actual, unrounded, **global_scale):
        expected = nvfp4.quantize(unrounded, **global_scale or {"global_scale": None})
        assert (actual.values == expected.values).all()
        assert (actual.scales.view("u1") == expected.scales.view("u1")).all()
        assert (nvfp4.dequantize(actual) == nvfp4.dequantize(expected)).all()

    return check
