# RUN: %with_torch %pytest %s
"""Results end up in the caller's arrays, and arrays that overlap do so in a call."""

import numpy as np
import nvfp4
import pytest
import torch
from numpy.testing import assert_array_equal

HOPPER = {"device": "sim", "target": "sm_90a"}
EYE = nvfp4.quantize(6 * np.eye(64), None)
CHAIN = """
!v = memref<8x32xi8>
!s = memref<8x4xf8E4M3FN>
!x = memref<8x64xf32, strided<[?, 1]>>
func.func @f(%v: !v, %s: !s, %x: !x, %y: !x, %w: !v, %t: !s) {
  nvfp4.dequantize ins(%v, %s : !v, !s) outs(%x : !x)
  nvfp4.quantize ins(%y : !x) outs(%w, %t : !v, !s)
  return
}"""


@pytest.fixture
def wide():
    return np.random.default_rng(0).integers(-9, 9, (16, 128)).astype(np.float16)


def test_an_output_that_overlaps_an_input_is_refused(wide):
    before, x = wide.copy(), wide[:8, :64]
    for out, options in [
        (x, {}),
        (wide[4:12, 32:96], {}),
        (wide[8:, :64], {"bias": wide[9, :64]}),
        (wide[8:, :64], {"residual": wide[8:, 8:72]}),
    ]:
        with pytest.raises(ValueError, match="not to overlap"):
            nvfp4.matmul(x, EYE, out=out, **options, **HOPPER)
    with pytest.raises(
        ValueError, match=r"outs of group . not to overlap outs of group"
    ):
        nvfp4.grouped_matmul([(x, EYE)] * 2, out=[wide[8:, :64]] * 2, **HOPPER)
    with pytest.raises(ValueError, match="not to overlap"):
        nvfp4.matmul(EYE, EYE, out=EYE, **HOPPER)
    assert_array_equal(wide, before)


def test_views_that_do_not_touch_are_taken(wide):
    for x, out in [
        (wide[:, :64], wide[:, 64:]),
        (wide[::2, :64], wide[1::2, :64]),
        (wide[:, ::2], wide[:, 1::2]),
    ]:
        expected = 6 * x
        nvfp4.matmul(x, EYE, out=out, **HOPPER)
        assert_array_equal(out, expected)


def test_the_residual_may_be_the_output(wide):
    x, out = wide[:, :64].copy(), wide[::-1, ::2]
    expected = 6 * x + out
    nvfp4.matmul(x, EYE, residual=out, out=out, **HOPPER)
    assert_array_equal(out, expected)


def test_an_output_whose_elements_overlap_is_refused():
    a, w = (nvfp4.quantize(torch.ones(n, 64)) for n in (4, 8))
    for out in torch.zeros(8).expand(4, 8), torch.zeros(32).as_strided((4, 8), (7, 1)):
        with pytest.raises(ValueError, match=r"no two elements of out.* to overlap"):
            nvfp4.matmul(a, w, out=out)


def test_an_output_that_is_a_copy_is_refused(where):
    values, scales = np.zeros((64, 32), np.uint8), np.zeros((64, 4), np.uint8)
    with pytest.raises(ValueError, match="holds a copy"):
        nvfp4.matmul(EYE, EYE, out=nvfp4.QuantizedTensor(values, scales), **where)
    out = nvfp4.quantize(np.zeros((64, 64)))
    nvfp4.matmul(EYE, EYE, out=out, **where)
    assert_array_equal(nvfp4.dequantize(out), 36 * np.eye(64))


@pytest.mark.parametrize("shift", [0, 3])
def test_an_array_passed_twice_is_one_buffer(where, shift):
    program = nvfp4.compile(CHAIN, **where)
    v, s = np.full((8, 32), 0x77, np.uint8), np.full((8, 4), 0x38, np.uint8)
    hidden, w, t = np.zeros((12, 64), np.float32), np.ones_like(v), np.ones_like(s)
    program.f(v, s, hidden[:8], hidden[shift:][:8], w, t)
    assert w[:, 0].tolist() == [0x77] * (8 - shift) + [0] * shift
    assert hidden[:, 0].tolist() == [6] * 8 + [0] * 4


def test_rows_of_no_expert(where):
    a, experts = nvfp4.quantize(np.ones((8, 64))), nvfp4.quantize(np.ones((2, 32, 64)))
    offsets, out = np.array([1, 2, 6], np.int32), np.full((8, 32), 5, np.float32)
    new = nvfp4.ragged_matmul(a, experts, offsets, **where)
    nvfp4.ragged_matmul(a, experts, offsets, out=out, **where)
    assert new[:, 0].round().tolist() == [0, 64, 64, 64, 64, 64, 0, 0]
    assert out[:, 0].round().tolist() == [5, 64, 64, 64, 64, 64, 5, 5]
