"""Chapter 4: multiplies two matrices, a tile of the result to each program."""

import numpy as np

import tegula
import tegula.language as tl


@tegula.jit
def product_tile(a, b, m, n, M, N, K, BK: tl.constexpr):
    """Rows m and columns n of a @ b, in float32."""
    total = tl.zeros((m.numel, n.numel), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], mask=(m < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + n, mask=(k[:, None] < K) & (n < N), other=0.0)
        total += tl.dot(left, right)
    return total


@tegula.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    tl.store(c + m * N + n, product_tile(a, b, m, n, M, N, K, BK), mask=(m < M) & (n < N))


if __name__ == "__main__":
    M, N, K = 200, 304, 176
    random = np.random.default_rng(0)
    a = random.standard_normal((M, K)).astype(np.float16)
    b = random.standard_normal((K, N)).astype(np.float16)
    c = np.empty((M, N), np.float16)

    grid = (tegula.cdiv(M, 128), tegula.cdiv(N, 128))
    matmul[grid](a, b, c, M, N, K, BM=128, BN=128, BK=64)

    np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), rtol=1e-3, atol=1e-3)
    print(f"{grid[0]} x {grid[1]} programs agree with NumPy")
