"""What the tests of the ops share. Their inputs are small whole numbers, so sums are exact in any order."""

import torch

import tegula
import tegula.language as tl

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
e4m3, e5m2 = torch.float8_e4m3fn, torch.float8_e5m2
i8, i16, i32, i64 = torch.int8, torch.int16, torch.int32, torch.int64
u8, u16, u32, u64 = torch.uint8, torch.uint16, torch.uint32, torch.uint64

UNWRITTEN = 77


def whole(shape, low=-4, high=4):
    return torch.randint(low, high + 1, shape)


def on(device, values, dtype=None):
    """A contiguous copy for a kernel."""
    return values.to(dtype or values.dtype).contiguous().to(device, copy=True)


def blank(device, shape, dtype):
    return on(device, torch.full(shape, UNWRITTEN), dtype)


def assert_same(got, want, note=""):
    wide = f64 if got.is_floating_point() else i64
    torch.testing.assert_close(
        got.cpu().to(wide), want.to(wide), rtol=0, atol=0, equal_nan=True, msg=lambda text: f"{note}\n{text}"
    )


@tegula.jit
def grid2(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@tegula.jit
def grid3(A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    return grid2(A, B)[:, :, None] * C + tl.arange(0, C)[None, None, :]


@tegula.jit
def store_tile(out, x):
    """Row by row, whatever the shape."""
    tl.store(out + tl.reshape(tl.arange(0, x.numel), x.shape), x)
