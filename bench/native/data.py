"""Gives both sides of the comparison the same inputs, and tells whether their outputs are the same."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["n", "seed"])
def fill(x, n, seed):
    i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    if x.dtype.element_ty.is_int():
        tl.store(x + i, tl.rand(seed, i) * 1000, i < n)
    else:
        tl.store(x + i, tl.randn(seed, i), i < n)


@triton.jit(do_not_specialize=["n"])
def checksum(words, n, total):
    i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.atomic_add(total, tl.sum(tl.load(words + i, i < n, 0).to(tl.int64) * (2 * i + 1)))
