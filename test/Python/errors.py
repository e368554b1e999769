# RUN: %pytest %s
"""A wrong argument raises an exception that names it."""

import ml_dtypes
import numpy as np
import nvfp4
import pytest

VALUES, SCALES = np.zeros((4, 32), np.uint8), np.zeros((4, 4), np.uint8)
A = nvfp4.QuantizedTensor(VALUES, SCALES)
SHORT = nvfp4.QuantizedTensor(VALUES[:3], SCALES[:3])
SHALLOW = nvfp4.QuantizedTensor(VALUES[:, :16], SCALES[:, :2])
BATCH = nvfp4.QuantizedTensor(VALUES[None], SCALES[None])
OUT = np.zeros((4, 4), np.float16)


class OnAnotherDevice:
    __dlpack__ = None

    def __dlpack_device__(self):
        return 8, 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([[0] * 32], SCALES), TypeError, "values to be a NumPy or DLPack array"),
        ((VALUES.astype("f4"), SCALES), TypeError, "values to have dtype"),
        ((VALUES[0], SCALES), ValueError, "values to have shape"),
        ((VALUES[:, :12], SCALES), ValueError, "K a multiple of 16"),
        ((OnAnotherDevice(), SCALES), ValueError, "values to be on the CPU or"),
        ((VALUES, None), TypeError, "scales to be a NumPy"),
        ((VALUES, SCALES.view(ml_dtypes.float8_e8m0fnu)), TypeError, "scales to have"),
        ((VALUES, SCALES[:, :2]), ValueError, r"scales to have shape \(4, 4\)"),
        ((VALUES, SCALES, 0), ValueError, "global_scale to be positive"),
        ((VALUES, SCALES, np.nan), ValueError, "global_scale to be positive"),
        ((VALUES, SCALES, np.zeros(1)), ValueError, "global_scale to be positive"),
        ((VALUES, SCALES, np.ones(2)), ValueError, "global_scale to hold one"),
        ((VALUES, SCALES, "2"), TypeError, "global_scale"),
    ],
)
def test_operands(arguments, error, message):
    with pytest.raises(error, match=message):
        nvfp4.QuantizedTensor(*arguments)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rhs": VALUES}, TypeError, "rhs to be a QuantizedTensor"),
        ({"lhs": None}, TypeError, "lhs to be a QuantizedTensor"),
        ({"lhs": VALUES}, TypeError, "lhs to have dtype float16 or bfloat16"),
        ({"lhs": np.zeros(64, "f2")}, ValueError, "lhs to have shape"),
        ({"lhs": np.zeros((1, 64), "f2"), "target": "sm_100a"}, ValueError, "quantize"),
        ({"rhs": SHALLOW}, ValueError, r"rhs to have shape \(4, 64\)"),
        ({"lhs": BATCH}, ValueError, r"rhs to have shape \(1, 4, 64\)"),
        ({"out_dtype": "int8"}, TypeError, "out_dtype"),
        ({"out_dtype": list}, TypeError, "out_dtype"),
        ({"out": OUT[1:]}, ValueError, r"out to have shape \(4, 4\)"),
        ({"out": OUT, "out_dtype": "float32"}, TypeError, "out to have dtype"),
        ({"out": OUT.astype(">f2")}, TypeError, "out to have dtype"),
        ({"out": np.broadcast_to(OUT, (4, 4))}, ValueError, "out to be writable"),
        ({"device": "cuda"}, ValueError, "device to be 'auto', 'gpu' or 'sim'"),
        ({"target": "sm_120a"}, ValueError, "target to be one of sm_100a"),
        ({"target": ["sm_100a"]}, ValueError, "target to be one of"),
        ({"schedule": {"stages": 2}}, ValueError, "schedule to be the text"),
        ({"schedule": "#nvfp4.schedule<>, x = <>"}, ValueError, "schedule to be"),
        ({"schedule": "#nvfp4.schedule<stages = 2>"}, ValueError, "'target'"),
    ],
)
def test_matmul(options, error, message):
    with pytest.raises(error, match=message):
        nvfp4.matmul(**{"lhs": A, "rhs": A} | options)


def test_a_warm_call_is_checked_too():
    nvfp4.gated_matmul(A, A, A)
    with pytest.raises(ValueError, match=r"up to have shape \(4, 64\)"):
        nvfp4.gated_matmul(A, A, SHORT)
    with pytest.raises(ValueError, match=r"gate to have shape \(4, 64\)"):
        nvfp4.gated_matmul(A, SHALLOW, A)


def test_groups():
    with pytest.raises(TypeError, match=r"groups to be a list of \(lhs, rhs\)"):
        nvfp4.grouped_matmul((A, A))
    with pytest.raises(ValueError, match="rhs of group 1 to have shape"):
        nvfp4.grouped_matmul([(A, A), (A, SHALLOW)])
    with pytest.raises(ValueError, match="lhs of group 0 to have shape"):
        nvfp4.grouped_matmul([(BATCH, BATCH)])
    with pytest.raises(ValueError, match="out to be a list of 2"):
        nvfp4.grouped_matmul([(A, A), (A, A)], out=[OUT])
    with pytest.raises(TypeError, match="out of group 1 to have dtype float16"):
        nvfp4.grouped_matmul([(A, A), (A, A)], out=[OUT, OUT.astype("f4")])


def test_a_missing_gpu(monkeypatch):
    monkeypatch.setenv("NVFP4_DRIVER", "/no/driver.so")
    nvfp4._devices.gpu.cache_clear()
    with pytest.raises(RuntimeError, match=r"cannot run on GPU 0: .*/no/driver\.so"):
        nvfp4.matmul(A, A, device="gpu")
