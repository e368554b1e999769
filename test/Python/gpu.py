# REQUIRES: gpu
# RUN: %with_torch %pytest -W ignore::DeprecationWarning %s
"""What only a real GPU shows: streams, graphs, 64-bit offsets and races."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import nvfp4
import nvfp4_reference as reference
import pytest
import torch

N, K = 1000, 4096
#: Clock cycles for which a stream is held up: about a tenth of a second.
DELAY = 200_000_000


class Product(NamedTuple):
    #: Takes the tensors of a left operand.
    run: Callable
    #: Returns such tensors, and the result that they should give.
    draw: Callable


@pytest.fixture
def draw_cuda(draw):
    return lambda rows, k=K: draw(rows, k, lambda array: torch.from_numpy(array).cuda())


ROWS = {"dense": 700, "split": 16, "bf16": 16, "gated": 200, "groups": 70}


@pytest.fixture(params=ROWS)
def product(request, draw_cuda):
    kind = request.param
    target = "sm_{}{}a".format(*torch.cuda.get_device_capability())
    split = f'#nvfp4.schedule<target = "{target}", split_k = 2>'
    if kind == "bf16" and target != "sm_90a":
        pytest.skip("only sm_90a takes a 16-bit left operand")
    (b, y), (c, z) = draw_cuda(N), draw_cuda(N)

    def run(*tensors):
        lhs = tensors[0] if kind == "bf16" else nvfp4.QuantizedTensor(*tensors)
        if kind == "gated":
            return nvfp4.gated_matmul(lhs, b, c, out_dtype=torch.bfloat16)
        if kind == "groups":
            return torch.cat(nvfp4.grouped_matmul([(lhs, b), (lhs, c)]))
        return nvfp4.matmul(lhs, b, schedule=split if kind == "split" else None)

    def draw():
        a, x = draw_cuda(ROWS[kind])
        tensors = [a.values, a.scales]
        if kind == "bf16":
            tensors = [torch.from_numpy(x.values()).cuda().bfloat16()]
        if kind == "gated":
            return tensors, reference.gated_matmul(x, y, z)
        weights = [y, z] if kind == "groups" else [y]
        return tensors, np.concatenate([reference.matmul(x, w) for w in weights])

    run(*draw()[0])  # Compiles, which would outlast any delay.
    return Product(run, draw)


def count_differing(results, expected):
    """Compares bits. Zeroes the results, whose memory later ones will reuse."""
    differs = torch.stack(results).view(torch.uint8) != expected.view(torch.uint8)
    torch._foreach_zero_(results)
    return differs.flatten(1).any(dim=1).sum().item()


def test_side_stream(product, assert_close):
    """On any other stream, the kernels would run before their inputs arrive."""
    tensors, expected = product.draw()
    late = [torch.zeros_like(tensor) for tensor in tensors]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        torch._foreach_copy_(late, tensors)
        assert_close(product.run(*late), expected)


def test_two_streams_at_once(product, assert_close):
    cases = [product.draw(), product.draw()]
    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    results = [[], []]
    # Both wait for the default stream, so they start together with full queues.
    torch.cuda._sleep(DELAY)
    for stream in streams:
        stream.wait_stream(torch.cuda.current_stream())
    for _ in range(100):
        for (tensors, _), stream, outputs in zip(cases, streams, results, strict=True):
            with torch.cuda.stream(stream):
                outputs.append(product.run(*tensors))
    torch.cuda.synchronize()
    for (tensors, expected), outputs in zip(cases, results, strict=True):
        alone = product.run(*tensors)
        assert_close(alone, expected)
        assert count_differing(outputs, alone) == 0


def test_graph_replays_on_new_inputs(product, assert_close):
    captured, _ = product.draw()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [product.run(*captured) for _ in range(3)]
    for _ in range(3):
        tensors, expected = product.draw()
        torch._foreach_copy_(captured, tensors)
        graph.replay()
        for result in results:
            assert_close(result, expected)


# PyTorch captures an empty graph of its own to set up its memory pool.
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_torch_compile(product, assert_close, mode):
    torch.compiler.reset()
    layer = torch.compile(lambda *x: -product.run(*x), fullgraph=True, mode=mode)
    # "reduce-overhead" warms up, then captures a graph, and then replays it.
    for _ in range(3):
        tensors, expected = product.draw()
        assert_close(layer(*tensors), -expected)


def test_ten_thousand_launches_give_the_same_bits(product, assert_close):
    tensors, expected = product.draw()
    first = product.run(*tensors)
    assert_close(first, expected)
    for _ in range(100):
        # Queued behind a delay, they run back to back.
        torch.cuda._sleep(DELAY // 40)
        results = [product.run(*tensors) for _ in range(100)]
        assert count_differing(results, first) == 0


def test_output_of_more_than_two_to_the_31_elements(draw_cuda):
    (a, x), (b, y) = draw_cuda(2**16 + 1100, 64), draw_cuda(2**15 + 8, 64)
    out = torch.full(
        (a.shape[0], b.shape[0]), torch.nan, dtype=torch.half, device="cuda"
    )
    assert out.numel() > 2**31
    nvfp4.matmul(a, b, out=out)
    lhs, rhs = (torch.from_numpy(operand.values()).cuda() for operand in (x, y))
    for rows, actual in zip(lhs.split(4096), out.split(4096), strict=True):
        expected = rows @ rhs.T
        torch.testing.assert_close(
            actual.double(),
            expected,
            rtol=reference.RELATIVE_ERROR["float16"],
            atol=1e-5 * expected.abs().max().item(),
        )
