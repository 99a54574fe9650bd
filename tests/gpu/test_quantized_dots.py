"""Operands that are computed on their way to a dot: repeated addresses, small integers, turned products."""

import pytest
import torch
from common import small_integers

import tegula
import tegula.language as tl

f16, bf16 = torch.float16, torch.bfloat16


@tegula.jit
def convert(x, out, shift, LOW: tl.constexpr, BITS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    value = tl.load(x + i)
    tl.store(out + i, value if BITS is None else ((value >> shift) & ((1 << BITS) - 1)) + LOW)


@pytest.mark.parametrize("dtype", [f16, bf16], ids=str)
@pytest.mark.parametrize("source", [torch.int8, torch.uint8], ids=str)
def test_every_byte_converts_exactly(device, source, dtype):
    x = torch.arange(1024, device=device).to(source)
    out = torch.empty(1024, dtype=dtype, device=device)
    convert[(1,)](x, out, 0, 0, None, 1024)
    assert torch.equal(out.view(torch.int16), x.to(dtype).view(torch.int16))


@pytest.mark.parametrize("dtype", [f16, bf16], ids=str)
@pytest.mark.parametrize(
    ("low", "bits"), [(0, 1), (0, 4), (-8, 4), (0, 7), (-128, 8), (0, 9), (-3, 10), (0, 11), (0, 12)]
)
def test_every_value_of_a_field_converts_exactly(device, low, bits, dtype):
    x = (torch.arange(4096, device=device, dtype=torch.int32) << 3) - (5 << 20) + 5
    out = torch.empty(4096, dtype=dtype, device=device)
    convert[(1,)](x, out, 3, low, bits, 4096)
    assert torch.equal(out.view(torch.int16), ((x >> 3 & (1 << bits) - 1) + low).to(dtype).view(torch.int16))


@tegula.jit
def repeating_matmul(a, w, scales, out, K, N, DOWN: tl.constexpr, ACROSS: tl.constexpr, BM: tl.constexpr):
    """An element of w serves DOWN rows and ACROSS columns; one of `scales` serves 32 rows."""
    m, n = tl.arange(0, BM), tl.arange(0, 128)
    total = tl.zeros((BM, 128), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)
        inside = (k[:, None] < K) & (n[None, :] < N)
        weights = tl.load(w + (k // DOWN)[:, None] * (128 // ACROSS) + (n // ACROSS)[None, :], inside, 0)
        scale = tl.load(scales + (k // 32)[:, None] * 128 + n[None, :], inside, 0)
        rows = tl.load(a + m[:, None] * K + k[None, :], k[None, :] < K, 0)
        total += tl.dot(rows, weights.to(tl.float16) * scale)
    tl.store(out + m[:, None] * 128 + n[None, :], total)


@pytest.mark.parametrize(
    ("dtype", "down", "across", "rows", "depth", "columns", "warps"),
    [
        (torch.int32, 8, 1, 128, 192, 128, 8),
        (torch.int32, 1, 8, 16, 160, 112, 4),
        (torch.int8, 2, 1, 64, 208, 128, 4),
        (torch.int8, 1, 1, 64, 128, 100, 4),
        (torch.int8, 1, 1, 32, 136, 128, 4),
        (torch.int16, 64, 4, 16, 132, 126, 2),
    ],
    ids=str,
)
def test_weights_that_repeat(device, dtype, down, across, rows, depth, columns, warps):
    a = small_integers(rows, depth, device=device)
    w = torch.randint(-8, 8, (tegula.cdiv(depth, down), 128 // across), device=device).to(dtype)
    scales = torch.randint(1, 4, (tegula.cdiv(depth, 32), 128), device=device).half()
    out = torch.empty(rows, 128, device=device)
    repeating_matmul[(1,)](a, w, scales, out, depth, columns, down, across, rows, num_warps=warps)
    b = w.repeat_interleave(down, 0).repeat_interleave(across, 1)[:depth] * scales.repeat_interleave(32, 0)[:depth]
    b[:, columns:] = 0
    assert torch.equal(out.double(), a.double() @ b.double())
