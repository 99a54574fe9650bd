"""Element-wise ops and casts on every type, against PyTorch and NumPy."""

import numpy as np
import torch
from common import cases
from op_testing import assert_same, bf16, blank, e4m3, e5m2, f16, f32, f64, i8, i16, i32, i64, on, u8, u16, u32, u64

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

N = 256
INF, NAN = float("inf"), float("nan")


@tegula.jit
def store_each(out, results, N: tl.constexpr):
    for row in tl.static_range(len(results)):
        tl.store(out + row * N + tl.arange(0, N), results[row])


@tegula.jit
def integer_ops(a, b, out, N: tl.constexpr):
    x, y = tl.load(a + tl.arange(0, N)), tl.load(b + tl.arange(0, N))
    by = y & 7
    store_each(out, (x + y, x - y, x * y, x // y, x % y, x & y, x | y, x ^ y, ~x, x << by, x >> by), N)
    store_each(out + 11 * N, (tl.minimum(x, y), tl.maximum(x, y), tl.abs(x), x < y, x >= y, x == y, x // 8, x % 7), N)


@cases("dtype", i8, i16, i32, i64, u8, u16, u32, u64)
def test_integer_ops(device, dtype):
    kind = torch.empty(0, dtype=dtype).numpy().dtype
    limits = np.iinfo(kind)
    x, y = np.random.default_rng(0).integers(limits.min, limits.max, (2, N), kind, endpoint=True)
    y[N // 2 :] >>= limits.bits - 5
    x[:4], y[:4] = (limits.min, limits.max, 0, 5), (3, limits.max, 1, 5)
    y[y == 0] = 2
    out = blank(device, (19, N), dtype)
    integer_ops[(1,)](on(device, torch.from_numpy(x)), on(device, torch.from_numpy(y)), out, N)

    def quotient(divisor):
        return (x - np.fmod(x, divisor)) // divisor

    by = y & 7
    want = [x + y, x - y, x * y, quotient(y), np.fmod(x, y), x & y, x | y, x ^ y, ~x, x << by, x >> by]
    want += [np.minimum(x, y), np.maximum(x, y), np.abs(x), x < y, x >= y, x == y, quotient(8), np.fmod(x, 7)]
    np.testing.assert_array_equal(out.cpu().numpy(), np.stack(want).astype(kind))


@tegula.jit
def float_ops(a, b, out, N: tl.constexpr):
    x, y = tl.load(a + tl.arange(0, N)), tl.load(b + tl.arange(0, N))
    store_each(out, (x + y, x - y, x * y, -x, tl.abs(x), tl.minimum(x, y), tl.maximum(x, y), x % y), N)
    store_each(out + 8 * N, (x < y, x >= y, x == y, x != y, tl.where(x > y, y, x), x / y), N)


@cases("dtype", f16, bf16, f32, f64)
def test_float_ops(device, dtype):
    special = torch.tensor([NAN, INF, -INF, 0.0, 1.5, -3.0])
    x, y = (torch.randn(2, N, dtype=f64) * 8).to(dtype)
    x[:36], y[:36] = special.repeat(6), special.repeat_interleave(6)
    out = blank(device, (14, N), dtype)
    float_ops[(1,)](on(device, x), on(device, y), out, N)
    want = [x + y, x - y, x * y, -x, x.abs(), torch.fmin(x, y), torch.fmax(x, y), torch.fmod(x, y)]
    want += [x < y, x >= y, x == y, x != y, torch.where(x > y, y, x)]
    for row, expected in enumerate(want):
        assert_same(out[row], expected, f"result {row}")
    torch.testing.assert_close(out[-1].cpu(), x / y, equal_nan=True)


@tegula.jit
def math_functions(a, out, N: tl.constexpr):
    x = tl.load(a + tl.arange(0, N))
    size = tl.abs(x)
    store_each(out, (tl.exp(x), tl.exp2(x), tl.log(size), tl.log2(size), tl.sqrt(size), tl.rsqrt(size), tl.sin(x)), N)
    store_each(out + 7 * N, (tl.cos(x), tl.erf(x), tl.floor(x), tl.ceil(x), tl.sigmoid(x), tl.fma(x, x, size)), N)
    store_each(
        out + 13 * N, (libdevice.tanh(x), libdevice.erfinv(x / 32), libdevice.pow(size, x), libdevice.rint(x)), N
    )


@cases("dtype tolerance", (f32, 3e-6), (f64, 1e-13))
def test_math_functions(device, dtype, tolerance):
    given = (torch.randn(N, dtype=f64) * 3).to(dtype)
    out = blank(device, (17, N), dtype)
    math_functions[(1,)](on(device, given), out, N)
    x, size = given.double(), given.double().abs()
    want = [x.exp(), x.exp2(), size.log(), size.log2(), size.sqrt(), size.rsqrt(), x.sin(), x.cos(), x.erf(), x.floor()]
    want += [x.ceil(), x.sigmoid(), x * x + size, x.tanh(), (x / 32).erfinv(), size**x, x.round()]
    torch.testing.assert_close(out.cpu().double(), torch.stack(want), rtol=tolerance, atol=tolerance / 10)


@tegula.jit
def cast_to_each(source, outs, N: tl.constexpr):
    x = tl.load(source + tl.arange(0, N))
    for i in tl.static_range(len(outs)):
        tl.store(outs[i] + tl.arange(0, N), x.to(outs[i].dtype.element_ty))


CASTABLE = (torch.bool, i8, u8, i16, i32, u32, i64, f16, bf16, f32, f64)


@cases("dtype", *CASTABLE)
def test_casts(device, dtype):
    # A float outside an integer type's range has no defined cast.
    x = torch.rand(N) * 127 if dtype.is_floating_point else torch.randint(-(2**62), 2**62, (N,)) >> torch.arange(N) % 63
    x[::5] = 0
    x = x.to(dtype)
    outs = tuple(blank(device, (N,), to) for to in CASTABLE)
    cast_to_each[(1,)](on(device, x), outs, N, num_warps=2)
    for out in outs:
        assert_same(out, x.to(out.dtype), f"to {out.dtype}")


@cases("dtype", e4m3, e5m2)
def test_every_float8_widens_exactly(device, dtype):
    x = torch.arange(256).to(u8).view(dtype)
    outs = tuple(blank(device, (256,), to) for to in (f16, bf16, f32))
    cast_to_each[(1,)](on(device, x), outs, 256, num_warps=1)
    for out in outs:
        assert_same(out, x.float(), f"to {out.dtype}")


@cases("dtype", f16, bf16, f32)
def test_narrowing_to_float8_rounds_to_even_and_saturates(device, dtype):
    # Every pattern of a half's top eleven bits, which holds each tie of both formats.
    x = (torch.arange(2048) << 5).to(i16).view(f16).to(dtype)
    outs = tuple(blank(device, (2048,), to) for to in (e4m3, e5m2))
    cast_to_each[(1,)](on(device, x), outs, 2048, num_warps=8)
    for out in outs:
        largest = torch.finfo(out.dtype).max
        assert_same(out, x.float().clamp(-largest, largest).to(out.dtype), f"to {out.dtype}")


@tegula.jit
def with_ptx(bytes_in, floats_in, bytes_out, floats_out, N: tl.constexpr):
    i = tl.arange(0, N)
    code = "and.b32 $0, $1, 0x1F1F1F1F; shl.b32 $0, $0, 3;"
    tl.store(bytes_out + i, tl.inline_asm_elementwise(code, "=r,r", [tl.load(bytes_in + i)], tl.uint8, True, 4))
    code = "{ .reg .f32 t; abs.f32 t, $1; max.f32 $0, t, 0f40000000; }"
    tl.store(floats_out + i, tl.inline_asm_elementwise(code, "=f,f", [tl.load(floats_in + i)], tl.float32, True, 1))


@cases("n", 32, 1024)
def test_inline_ptx(device, n):
    codes, numbers = torch.randint(0, 256, (n,), dtype=u8), torch.randn(n) * 3
    bytes_out, floats_out = blank(device, (n,), u8), blank(device, (n,), f32)
    with_ptx[(1,)](on(device, codes), on(device, numbers), bytes_out, floats_out, n)
    assert_same(bytes_out, codes << 3)
    assert_same(floats_out, numbers.abs().clamp(min=2))


def test_truths_compare_as_zero_and_one(device):
    @tegula.jit
    def kernel(x, out):
        i = tl.arange(0, 4)
        a, b = tl.load(x + i) % 2 == 1, tl.load(x + i) > 1
        results = a == b, a != b, a < b, a <= b, a > b, a >= b
        for row in tl.static_range(6):
            tl.store(out + row * 4 + i, results[row])

    x, out = torch.arange(4, device=device), torch.empty(6, 4, dtype=torch.bool, device=device)
    kernel[(1,)](x, out)
    a, b = x % 2, x // 2
    assert torch.equal(out, torch.stack([a == b, a != b, a < b, a <= b, a > b, a >= b]))
