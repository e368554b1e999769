# RUN: env NVFP4_SIM_DEVICE=b200 %with_torch %pytest %s
# RUN: env NVFP4_SIM_DEVICE=h200 %with_torch %pytest %s
"""Every array of every op as a view of device memory, with the simulator as driver.

A view gives the bits that a dense array does, or else a ValueError. The bytes
around it are NaN, and stay so.
"""

import os

import ml_dtypes
import numpy as np
import nvfp4
import nvfp4_reference as reference
import pytest
import torch
from cuda_driver import Buffer, Driver
from layer_reference import offsets_of, pad_experts, stack
from nvfp4._runtime.installation import SIMULATOR
from simulated_cuda import Bare, cuda_tensor

os.environ["NVFP4_DRIVER"] = str(SIMULATOR)
DRIVER = Driver(str(SIMULATOR))
M, N, COUNTS, GUARD = 5, 16, [2, 0, 3], 256

#: Each view's offset and last stride in elements, and the bytes after each row.
VIEWS = {
    "dense": (0, 1, 0),
    "offset": (1, 1, 0),
    "padded": (0, 1, 16),
    "odd pitch": (0, 1, 4),
    "every other": (0, 2, 0),
}


class View(Bare):
    def __init__(self, array, kind):
        offset, step, gap = VIEWS[kind]
        size = array.itemsize
        # Blocked scales have atoms for rows.
        inner = 3 if array.ndim >= 5 else 1
        strides, span = [], step * size
        for count, extent in enumerate(array.shape[::-1]):
            span += gap * (count == inner)
            strides.insert(0, span)
            span *= extent
        self.image = np.full(2 * GUARD + span, 0xFF, np.uint8)
        start = GUARD + offset * size
        self.view = np.ndarray(array.shape, array.dtype, self.image, start, strides)
        self.view[...] = array
        self.buffer = Buffer(DRIVER, self.image)
        dtype, steps = getattr(torch, array.dtype.name), [s // size for s in strides]
        super().__init__(
            cuda_tensor(self.buffer.address + start, array.shape, dtype, steps)
        )

    def read(self):
        """Also checks that nothing outside the view has changed."""
        self.image[:] = self.buffer.read()
        content = self.view.copy()
        self.view.view(f"u{content.itemsize}")[...] = 256**content.itemsize - 1
        assert (self.image == 0xFF).all()
        return content


def arrays_for(op, k):
    rng = np.random.default_rng(0)

    def floats(*shape, dtype=np.float32):
        return rng.uniform(0.5, 2, shape).astype(dtype)

    def operand(rows):
        return reference.Operand.random(rng, rows, k)

    lhs = operand(M)
    if op == "ragged_gated_matmul":
        starts = np.array([128, 0, 256], np.int32)
        scales = pad_experts(lhs.scales, COUNTS, starts, 384).reshape(3, -1, 32, 4, 4)
        gate, up = (stack([operand(N) for _ in COUNTS]) for _ in range(2))
        return {
            "lhs": {"values": lhs.packed, "scales": scales, "scale_offsets": starts},
            "gate": {"values": gate[0], "scales": gate[1], "global_scale": floats(3)},
            "up": {"values": up[0], "scales": up[1], "global_divisor": floats(1)},
            "offsets": offsets_of(COUNTS),
            "gate_bias": floats(3, N, dtype=ml_dtypes.bfloat16),
            "out": {
                "values": np.zeros((M, N // 2), np.uint8),
                "scales": np.zeros((1, 1, 32, 4, 4), np.uint8),
            },
        }
    rhs = operand(N - 1)
    return {
        "lhs": {"values": lhs.packed, "scales": lhs.scales, "global_scale": floats()},
        "rhs": {"values": rhs.packed, "scales": rhs.blocked_scales(0x7F)},
        "column_scale": floats(N - 1),
        "bias": floats(N - 1, dtype=np.float16),
        "residual": floats(M, N - 1, dtype=ml_dtypes.bfloat16),
        "out": np.zeros((M, N - 1), np.float16),
    }


def call(op, arrays, convert):
    """`convert` takes an array and its name. Returns what it made of the result's."""
    arguments, outs = {}, []
    for name, given in arrays.items():
        is_quantized = isinstance(given, dict)
        parts = given if is_quantized else {"": given}
        made = {key: convert(x, f"{name} {key}".strip()) for key, x in parts.items()}
        arguments[name] = nvfp4.QuantizedTensor(**made) if is_quantized else made[""]
        outs = list(made.values())
    getattr(nvfp4, op)(**arguments)
    return outs


def names_in(arrays):
    for name, given in arrays.items():
        yield from (f"{name} {x}" for x in given) if isinstance(given, dict) else [name]


def is_promised(name, kind, k):
    """Whether the manual says that this view is taken."""
    if kind == "dense" or name.endswith(
        ("_scale", "divisor", "bias", "residual", "offsets")
    ):
        return True
    if kind == "every other":
        return False
    if name.endswith("values"):
        return kind == "padded" or (k % 32 == 16 and name != "out values")
    return kind == "padded" or not name.endswith("scales")


def test_the_residual_may_be_the_result():
    arrays = arrays_for("matmul", 64)
    residual = arrays.pop("out")
    residual[...] = arrays.pop("residual")
    views = [View(x, "dense") for x in (residual, residual, 0 * residual)]
    operands = [
        nvfp4.QuantizedTensor(**{key: View(x, "dense") for key, x in parts.items()})
        for parts in (arrays["lhs"], arrays["rhs"])
    ]
    nvfp4.matmul(*operands, residual=views[0], out=views[0])
    nvfp4.matmul(*operands, residual=views[1], out=views[2])
    assert (views[0].read() == views[2].read()).all()


@pytest.mark.parametrize("k", [64, 48])
@pytest.mark.parametrize("op", ["matmul", "ragged_gated_matmul"])
def test_products(op, k):
    arrays = arrays_for(op, k)
    dense = [x.read() for x in call(op, arrays, lambda x, _: View(x, "dense"))]
    on_host = call(op, arrays, lambda x, _: x.copy())
    if op == "matmul":
        assert dense[0].tobytes() == on_host[0].tobytes()
    else:
        decoded = [
            nvfp4.dequantize(nvfp4.QuantizedTensor(*x)) for x in (dense, on_host)
        ]
        assert (decoded[0] == decoded[1]).all()

    for name in names_in(arrays):
        for kind in list(VIEWS)[1:]:

            def convert(array, its_name, name=name, kind=kind):
                return View(array, kind if its_name == name else "dense")

            try:
                outs = call(op, arrays, convert)
            except (TypeError, ValueError) as error:
                assert not is_promised(name, kind, k), f"{name}, {kind}: {error}"
                continue
            for out, expected in zip(outs, dense, strict=True):
                assert out.read().tobytes() == expected.tobytes(), f"{name}, {kind}"
