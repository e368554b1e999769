"""The configurations of the fastest published kernels, written as schedules.

Those of the 11 shapes are from nvidia/ in gau-nernst/gpu-mode-kernels. The
squares get CUTLASS's 256x256 pair, though their published times are cuBLASLt's.
A field that is in neither string is chosen by the compiler. That gives as many
stages as fit, as in the originals.
"""

from typing import NamedTuple

from workloads import BENCHMARKS, SQUARES


class Baseline(NamedTuple):
    #: The fields that the original is known to have, and those that we guessed.
    published: str
    assumed: str

    def schedule(self, dependent_launch: bool = False) -> str:
        """No original uses dependent launch."""
        return (
            f'target = "sm_100a", cluster = [1, 1], {self.published}, {self.assumed}, '
            f"dependent_launch = {str(dependent_launch).lower()}"
        )


def dense(columns: int, split: int) -> Baseline:
    """The original adds the parts of a split K with atomics, into f32 results."""
    return Baseline(
        f"tile = [128, {columns}, 256], swap = true, split_k = {split}, "
        "lhs_cache = evict_last, rhs_cache = evict_first",
        "raster = m, prefetch = true, late_alloc = true",
    )


def gated(columns: int) -> Baseline:
    return Baseline(
        f"tile = [256, {columns}, 256], swap = false, split_k = 1, raster = m, "
        "reuse_lhs = true, interleave_scales = true, prefetch = true, "
        "late_alloc = true, lhs_cache = normal, rhs_cache = evict_first",
        "epilogue_columns = 32",
    )


def grouped(columns: int, ctas: int) -> Baseline:
    """The original issues 256 columns as two MMAs of 128, which no schedule can."""
    return Baseline(
        f"tile = [256, {columns}, 256], swap = true, split_k = 1, ctas = {ctas}, "
        "raster = n, sort_groups = true, prefetch = true, "
        "lhs_cache = evict_first, rhs_cache = evict_first",
        "late_alloc = true, epilogue_columns = 32",
    )


SQUARE = Baseline(
    "tile = [256, 256, 256], swap = false, split_k = 1, prefetch = true",
    "late_alloc = true, epilogue_columns = 32",
)

BASELINES = list(
    zip(
        BENCHMARKS + SQUARES,
        [
            *(dense(128, 2), dense(64, 2), dense(64, 1)),
            *(gated(64), gated(128), gated(64), gated(128)),
            *(grouped(128, 128), grouped(256, 112)),
            *(grouped(128, 120), grouped(128, 128)),
            *[SQUARE] * len(SQUARES),
        ],
        strict=True,
    )
)
