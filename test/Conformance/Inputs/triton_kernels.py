"""NVFP4 matmuls written in Triton. Scales come in the blocked layout."""

import triton
import triton.language as tl


@triton.jit
def unblock(atoms, ROWS: tl.constexpr, BLOCK_K: tl.constexpr):
    """Turns 512-byte scale atoms into the row-major tile that dot_scaled takes."""
    atoms = atoms.reshape(ROWS // 128, BLOCK_K // 64, 32, 4, 4)
    return atoms.trans(0, 3, 2, 1, 4).reshape(ROWS, BLOCK_K // 16)


@triton.jit
def descriptors(
    a,
    a_scales,
    b,
    b_scales,
    c,
    m,
    n,
    k,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SPECIALIZE: tl.constexpr,
):
    row, column = tl.program_id(0) * BLOCK_M, tl.program_id(1) * BLOCK_N
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for depth in tl.range(0, k, BLOCK_K, warp_specialize=SPECIALIZE):
        total = tl.dot_scaled(
            a.load([row, depth // 2]),
            unblock(a_scales.load([row // 128, depth // 64, 0, 0]), BLOCK_M, BLOCK_K),
            "e2m1",
            b.load([column, depth // 2]).T,
            unblock(
                b_scales.load([column // 128, depth // 64, 0, 0]), BLOCK_N, BLOCK_K
            ),
            "e2m1",
            total,
        )
    c.store([row, column], total.to(tl.float16))


@triton.jit
def load_tile(values, scales, first, depth, rows, k, ROWS, BLOCK_K: tl.constexpr):
    row = first + tl.arange(0, ROWS)[:, None]
    byte = depth // 2 + tl.arange(0, BLOCK_K // 2)[None, :]
    tile = tl.load(values + row * (k // 32 * 16) + byte, mask=row < rows, other=0)
    block = first // 128 + tl.arange(0, ROWS // 128)[:, None]
    offset = depth * 8 + tl.arange(0, BLOCK_K * 8)[None, :]
    atoms = tl.load(scales + block * (k * 8) + offset, mask=block * 128 < rows)
    return tile, unblock(atoms, ROWS, BLOCK_K)


@triton.jit
def pointers(
    a,
    a_scales,
    b,
    b_scales,
    c,
    m,
    n,
    k,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    SPECIALIZE: tl.constexpr,
):
    row, column = tl.program_id(0) * BLOCK_M, tl.program_id(1) * BLOCK_N
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for depth in tl.range(0, k, BLOCK_K, warp_specialize=SPECIALIZE):
        x, x_scales = load_tile(a, a_scales, row, depth, m, k, BLOCK_M, BLOCK_K)
        y, y_scales = load_tile(b, b_scales, column, depth, n, k, BLOCK_N, BLOCK_K)
        total = tl.dot_scaled(x, x_scales, "e2m1", y.T, y_scales, "e2m1", total)
    i = row + tl.arange(0, BLOCK_M)[:, None]
    j = column + tl.arange(0, BLOCK_N)[None, :]
    tl.store(c + i * n + j, total.to(tl.float16), mask=(i < m) & (j < n))
