"""Random operands on the GPU, and what their product should be."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, silu
from workloads import RIGHT_OPERANDS, Benchmark

from measuring.shapes import sizes

E2M1 = [sign * value for sign in (1, -1) for value in (0, 0.5, 1, 1.5, 2, 3, 4, 6)]

#: Queues one product on the current stream, and returns its output in pieces
#: of whole rows.
Call = Callable[[], list[Tensor]]


class Operand(NamedTuple):
    """NVFP4 values, two to a byte, and row-major e4m3 scales. Both are uint8."""

    values: Tensor
    scales: Tensor

    def dequantize(self) -> Tensor:
        """In bf16, which holds every value exactly."""
        codes = torch.stack([self.values & 15, self.values >> 4], dim=-1)
        table = torch.tensor(E2M1, dtype=torch.bfloat16, device=codes.device)
        blocks = table[codes.int()].view(*self.scales.shape, 16)
        scales = self.scales.view(torch.float8_e4m3fn).bfloat16()
        return (blocks * scales[..., None]).flatten(-2)

    def blocked(self) -> list[Tensor]:
        """As our kernels take it. The scales are padded with NaN."""
        rows, columns = self.scales.shape
        padded = pad(self.scales, (0, -columns % 4, 0, -rows % 128), value=0x7F)
        atoms = padded.view(-1, 4, 32, padded.shape[1] // 4, 4)
        return [self.values, atoms.permute(0, 3, 2, 1, 4).contiguous()]


def random_operand(*rows: int, k: int) -> Operand:
    """Values take every code, and scales lie between 1/64 and 15/32."""
    return Operand(
        torch.randint(256, (*rows, k // 2), dtype=torch.uint8, device="cuda"),
        torch.randint(8, 0x30, (*rows, k // 16), dtype=torch.uint8, device="cuda"),
    )


class Errors(NamedTuple):
    #: The worst element's error, over what `nvfp4-run --check` allows it.
    of_tolerance: float
    #: The norm of the error, over that of the reference.
    relative: float


class Problem:
    """One benchmark's operands. The output is bf16."""

    def __init__(self, benchmark: Benchmark) -> None:
        torch.manual_seed(0)
        self.benchmark = benchmark
        self.rows, self.n, self.k = sizes(benchmark)
        self.gated = len(RIGHT_OPERANDS[benchmark.kind]) == 2
        #: The groups' rows, one after another.
        self.lhs = random_operand(sum(self.rows), k=self.k)
        self.activations = self.lhs.dequantize()
        #: A matrix for each group. A gated matmul has `gate` above `up`.
        stacked = self.n * len(RIGHT_OPERANDS[benchmark.kind])
        self.weights = random_operand(len(self.rows), stacked, k=self.k)

        groups = zip(
            torch.split(self.activations, self.rows), *self.weights, strict=True
        )
        sums = torch.cat(
            [
                x.double() @ Operand(values, scales).dequantize().double().T
                for x, values, scales in groups
                if len(x)
            ]
        )
        if self.gated:
            gate, up = sums.chunk(2, dim=1)
            sums = silu(gate) * up
        self.expect(sums)

    def expect(self, reference: Tensor) -> None:
        self.reference = reference
        magnitudes = torch.split(reference.abs(), [m for m in self.rows if m])
        self.tolerance = torch.cat(
            [8e-3 * group + 1e-5 * group.max() + 1e-7 for group in magnitudes]
        )

    def new_output(self, columns: int) -> Tensor:
        """Full of NaN, so that an element that is not written fails the check."""
        return self.activations.new_full((sum(self.rows), columns), torch.nan)

    def compare(self, outputs: list[Tensor]) -> Errors:
        error = (torch.cat(outputs).double() - self.reference).abs()
        error.nan_to_num_(nan=torch.inf, posinf=torch.inf)
        relative = torch.linalg.norm(error) / torch.linalg.norm(self.reference)
        return Errors((error / self.tolerance).max().item(), relative.item())


def cold_copies(tensors: list[Tensor]) -> list[list[Tensor]]:
    """Enough copies to fill L2 three times, so that in rotation each is cold."""
    cache: int = torch.cuda.get_device_properties().L2_cache_size
    count = max(2, -(-3 * cache // sum(tensor.nbytes for tensor in tensors)))
    return [[tensor.clone() for tensor in tensors] for _ in range(count)]
