"""Chapter 5: a matmul that adds a bias and applies an activation before it stores."""

import numpy as np
from matmul import product_tile

import tegula
import tegula.language as tl


@tegula.jit
def linear(a, b, bias, c, M, N, K, ACTIVATION: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    tile = product_tile(a, b, m, n, M, N, K, BK)
    if bias is not None:
        tile += tl.load(bias + n, mask=n < N)
    tl.store(c + m * N + n, ACTIVATION(tile), mask=(m < M) & (n < N))


@tegula.jit
def relu(x):
    return tl.where(x > 0, x, 0.0)


@tegula.jit
def silu(x):
    return x * tl.sigmoid(x)


M, N, K = 100, 80, 48
random = np.random.default_rng(0)
a, b, bias = (random.standard_normal(shape).astype(np.float16) for shape in [(M, K), (K, N), N])
c = np.empty((M, N), np.float16)
product = a.astype(np.float64) @ b.astype(np.float64)
grid = (tegula.cdiv(M, 64), tegula.cdiv(N, 64))

linear[grid](a, b, None, c, M, N, K, relu, BM=64, BN=64, BK=32)
np.testing.assert_allclose(c, np.maximum(product, 0), rtol=1e-3, atol=1e-3)
print("relu(a @ b) agrees with NumPy")

linear[grid](a, b, bias, c, M, N, K, silu, BM=64, BN=64, BK=32)
np.testing.assert_allclose(c, (product + bias) / (1 + np.exp(-(product + bias))), rtol=1e-3, atol=1e-3)
print("silu(a @ b + bias) agrees with NumPy")
