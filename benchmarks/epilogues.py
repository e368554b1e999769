"""Times what a fused bias and activation add to a matmul, on a GPU.

It needs the nvfp4 package, and PyTorch with CUDA.
"""

import argparse
import copy
import functools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import nvfp4
import torch
from measuring.problem import Call, Problem, cold_copies
from measuring.report import print_row
from measuring.shapes import dense
from measuring.timing import Graph, median_times, start_on_gpu
from torch import Tensor
from torch.nn.functional import gelu, silu

PROBLEMS = dense(
    (1, 8192, 8192),
    (16, 28672, 4096),
    (64, 8192, 8192),
    (128, 7168, 16384),
    (128, 7168, 2048),
    (512, 14336, 4096),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
)
ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "squared_relu": lambda x: x.relu().square(),
    "silu": silu,
    "gelu_tanh": functools.partial(gelu, approximate="tanh"),
    "gelu": gelu,
}


def measure(plain: Problem, replays: int) -> list[float]:
    """Microseconds without an epilogue, and then with each of `ACTIVATIONS`."""
    bias = torch.randn(plain.n, dtype=torch.bfloat16, device="cuda")
    # All share their operands, so that nothing but the epilogue differs.
    lhs, out = nvfp4.QuantizedTensor(*plain.lhs), plain.new_output(plain.n)
    copies = [
        nvfp4.QuantizedTensor(*weights)
        for weights in cold_copies([tensor[0] for tensor in plain.weights])
    ]

    def call(weights: nvfp4.QuantizedTensor, **epilogue: Any) -> list[Tensor]:
        nvfp4.matmul(lhs, weights, out=out, **epilogue)
        return [out]

    def list_calls(**epilogue: Any) -> list[Call]:
        return [functools.partial(call, weights, **epilogue) for weights in copies]

    graphs = [Graph(plain, list_calls())]
    for name, activation in ACTIVATIONS.items():
        fused = copy.copy(plain)
        fused.expect(activation(plain.reference + bias))
        graphs.append(Graph(fused, list_calls(bias=bias, activation=name)))
    for name, graph in zip(["no epilogue", *ACTIVATIONS], graphs, strict=True):
        if (error := graph.check().of_tolerance) > 1:
            sys.exit(f"error: with {name}, an error is {error:.3g} times the tolerance")
    return median_times(graphs, replays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=45)
    options = parser.parse_args()
    start_on_gpu()

    print_row(
        "Problem", "Plain", *(f"`{name}`" if name else "Bias" for name in ACTIVATIONS)
    )
    print_row("---", *["--:"] * (1 + len(ACTIVATIONS)))
    ratios = []
    for benchmark in PROBLEMS:
        plain, *fused = measure(Problem(benchmark), options.replays)
        ratios.append([time / plain for time in fused])
        print_row(
            benchmark.name, f"{plain:.1f}", *(f"{r - 1:+.1%}" for r in ratios[-1])
        )
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print_row("Geometric mean", "", *(f"{ratio - 1:+.1%}" for ratio in means))
    print(f"\nMicroseconds, measured on an {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
