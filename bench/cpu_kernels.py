"""Kernels that only the CPU's report times, written as for a GPU."""

import triton
import triton.language as tl


@triton.jit
def matvec(a, x, y, M, K, a_m, a_k, BM: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    sums = tl.zeros((BM, BK), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        tile = tl.load(a + m[:, None] * a_m + k[None, :] * a_k, mask=(m[:, None] < M) & (k[None, :] < K), other=0.0)
        sums += tile * tl.load(x + k, mask=k < K, other=0.0)[None, :]
    tl.store(y + m, tl.sum(sums, axis=1), mask=m < M)
