# REQUIRES: gpu
# RUN: %with_torch %pytest -W ignore::DeprecationWarning %s
"""Memory and arrays as the real driver and other libraries make them."""

import os

import numpy as np
import nvfp4
import nvfp4.nn
import nvfp4_reference as reference
import pytest
import torch
from layer_reference import offsets_of, ragged_matmul

# JAX would otherwise take most of the GPU.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
N, K = 256, 512


def cuda(array):
    return torch.from_numpy(array).cuda()


def capture(run):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run()
    graph.replay()
    return result


def test_one_call_is_enough_to_capture_any_m(draw, assert_close):
    b, y = draw(N + 8, K, cuda)
    nvfp4.matmul(draw(1, K, cuda)[0], b)
    for m in (40, 300, 3000):
        a, x = draw(m, K, cuda)
        assert_close(capture(lambda a=a: nvfp4.matmul(a, b)), reference.matmul(x, y))


@pytest.mark.parametrize("allocator", ["malloc_async", "malloc_managed"])
def test_every_allocator_gives_device_memory(draw, assert_close, allocator):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.using_allocator(getattr(cupy.cuda, allocator)):
        (a, x), (b, y) = (draw(n, K, cupy.asarray) for n in (7, N))
        assert_close(nvfp4.matmul(a, b).get(), reference.matmul(x, y))


@pytest.mark.parametrize("allocates", [False, True])
def test_cupy_captures_a_call(draw, assert_close, allocates):
    """With `allocates`, the result and the workspace are the graph's own memory."""
    cupy = pytest.importorskip("cupy")
    (a, x), (b, y) = (draw(n, K, cupy.asarray) for n in (200, N))
    out, stream = nvfp4.matmul(a, b), cupy.cuda.Stream(non_blocking=True)
    out.fill(0)
    cupy.cuda.runtime.deviceSynchronize()
    with stream, cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        stream.begin_capture()
        if allocates:
            out[...] = nvfp4.matmul(a, b)
        else:
            nvfp4.matmul(a, b, out=out)
        stream.end_capture().launch(stream)
    stream.synchronize()
    assert_close(out.get(), reference.matmul(x, y))


def test_jax_arrays_are_read(draw, assert_close):
    jax = pytest.importorskip("jax")

    def to_jax(array):
        return jax.numpy.asarray(array).block_until_ready()

    (a, x), (b, y) = (draw(n, K, to_jax) for n in (7, N))
    assert_close(np.asarray(nvfp4.matmul(a, b)), reference.matmul(x, y))


def test_overlap_is_refused_before_anything_is_written(draw):
    a, b = draw(N, K, cuda)[0], draw(N // 4, K, cuda)[0]
    before = a.values.clone()
    with pytest.raises(ValueError, match="overlap"):
        nvfp4.matmul(a, b, out=a.values.view(torch.float))
    assert torch.equal(a.values, before)


def test_rows_of_no_expert_are_zero(draw, draw_stack, assert_close):
    (a, x), (w, ys) = draw(300, K, cuda), draw_stack(2, N, K, cuda)
    offsets = cuda(offsets_of([4, 130]))
    # The allocator will give the result this memory.
    torch.full((300, N), torch.nan, device="cuda")
    result = nvfp4.ragged_matmul(a, w, offsets)
    assert_close(result[:134], ragged_matmul(x, ys, [4, 130])[:134])
    assert not result[134:].any()


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_bad_number_spoils_only_its_row(bad):
    x, w = torch.randn(8, K), nvfp4.quantize(torch.randn(N, K, device="cuda"))
    x[5, 20] = bad
    on_host, on_gpu = nvfp4.quantize(x), nvfp4.quantize(x.cuda())
    assert on_gpu.global_scale.item() == on_host.global_scale
    assert torch.equal(on_gpu.values.cpu(), on_host.values)
    layer = nvfp4.nn.Linear(w, quantize_input=True)
    fitted = nvfp4.dequantize(nvfp4.matmul(on_gpu, w, out_dtype="nvfp4"))
    for y in nvfp4.matmul(on_gpu, w), layer(x.cuda()), fitted:
        assert y.isfinite().all(dim=1).tolist() == [row != 5 for row in range(8)]
    assert torch.equal(layer(x[:1].cuda()), layer(x.cuda())[:1])


def test_a_fitted_scale_is_captured():
    a, b = (nvfp4.quantize(torch.randn(n, K, device="cuda") * 1e3) for n in (8, N))
    exact = nvfp4.matmul(a, b)
    nvfp4.matmul(a, b, out_dtype="nvfp4")
    result = capture(lambda: nvfp4.matmul(a, b, out_dtype="nvfp4"))
    assert (nvfp4.dequantize(result) - exact).norm() < 0.12 * exact.norm()
