"""The 8-bit floats of AMD's gfx942: a bias one greater than usual, no infinity, no -0, and 0x80 for NaN."""

import torch
from common import cases
from op_testing import assert_same, bf16, blank, f16, f32, grid2, i16, on, u8, whole

import tegula
import tegula.language as tl

e4m3, e5m2 = torch.float8_e4m3fnuz, torch.float8_e5m2fnuz


@tegula.jit
def cast(x, out, N: tl.constexpr, ROUNDING: tl.constexpr = None):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


def cast_to(device, x, dtype, rounding=None):
    out = torch.empty(x.shape, dtype=dtype, device=device)
    cast[(1,)](on(device, x), out, x.numel(), rounding, num_warps=2)
    return out.cpu()


def every_value(dtype):
    return torch.arange(256).to(u8).view(dtype)


@cases("dtype", e4m3, e5m2)
@cases("wide", f16, bf16, f32)
def test_every_value_widens_exactly(device, dtype, wide):
    assert_same(cast_to(device, every_value(dtype), wide), every_value(dtype).float())


@cases("dtype", e4m3, e5m2)
@cases("wide", f16, bf16, f32)
def test_narrowing_rounds_to_even_saturates_and_has_one_zero(device, dtype, wide):
    # Every pattern of a half's top eleven bits, which holds each tie of both formats, both zeros, infinities and NaN.
    x = (torch.arange(2048) << 5).to(i16).view(f16).to(wide)
    largest = torch.finfo(dtype).max
    assert_same(cast_to(device, x, dtype).view(u8), x.float().clamp(-largest, largest).to(dtype).view(u8))


@cases("dtype", e4m3, e5m2)
def test_narrowing_toward_zero(device, dtype):
    steps = every_value(dtype)[:128].float()
    x = torch.cat([steps, steps * 1.06, steps * 0.99, torch.rand(128) * steps[2]])
    below = steps[torch.searchsorted(steps, x, right=True) - 1]
    assert_same(cast_to(device, torch.cat([x, -x]), dtype, "rtz"), torch.cat([below, -below]))


@tegula.jit
def product(a, b, out, steps, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    total = tl.zeros((M, N), tl.float32)
    for step in range(steps):
        total = tl.dot(tl.load(a + step * M * K + grid2(M, K)), tl.load(b + step * N * K + grid2(N, K)).T, total)
    tl.store(out + grid2(M, N), total)


@cases(
    "left right shape rows",
    (e4m3, e4m3, (64, 64, 64), 16),
    (e4m3, e5m2, (32, 64, 32), 32),
    (e5m2, e4m3, (16, 16, 128), 0),
    (e5m2, e5m2, (128, 32, 32), 32),
)
def test_dot_of_any_pairing(target, left, right, shape, rows):
    m, n, k = shape
    a, b = whole((3, m, k)) / 4, whole((3, n, k)) * 8.0
    out = blank(target.device, (m, n), f32)
    operands = on(target.device, a, left), on(target.device, b, right)
    compiled = product[(1,)](*operands, out, 3, m, n, k, matrix_instr_nonkdim=rows)
    assert_same(out, (a @ b.mT).sum(0))
    if target.name == "sim:gfx942":
        products = [line for line in compiled.asm["thread"].splitlines() if "= mfma" in line]
        assert products and all(line.count("fnuz") == 2 for line in products)


@cases("dtype", e4m3, e5m2, torch.float8_e5m2)
def test_dot_keeps_every_finite_value(target, dtype):
    values = every_value(dtype).float().nan_to_num(0, 0, 0).view(16, 16)
    out = blank(target.device, (16, 16), f32)
    product[(1,)](on(target.device, values, dtype), on(target.device, torch.eye(16), dtype), out, 1, 16, 16, 16)
    assert_same(out, values)
