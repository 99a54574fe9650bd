"""The source of kept.tegula, a bundle of format 1 that every later release must run. Never build that file again."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr = 64):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * N + n, (k[:, None] < K) & (n < N), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


@triton.jit(debug=True)
def roots(x, out, nudge):
    """Uses what a runtime must supply: asserts, printing, the C library and rounding."""
    assert nudge <= 0, "the nudge must not be positive"
    tl.device_print("nudge", nudge)
    i = tl.arange(0, 8)
    tl.store(out + i, libdevice.add_rz(libdevice.round(libdevice.cbrt(tl.load(x + i))).to(tl.float64), nudge))
