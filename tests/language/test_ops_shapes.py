"""Ops that move elements between the places of a tile, and so between threads."""

import torch
from common import cases
from op_testing import assert_same, blank, f16, f32, f64, grid2, grid3, i8, i16, i32, i64, on, store_tile, whole

import tegula
import tegula.language as tl


@tegula.jit
def permute_every_way(source, out, A: tl.constexpr, B: tl.constexpr, C: tl.constexpr):
    x = tl.load(source + grid3(A, B, C))
    tl.store(out + grid3(A, C, B), tl.permute(x, 0, 2, 1))
    tl.store(out + x.numel + grid3(B, A, C), tl.permute(x, 1, 0, 2))
    tl.store(out + 2 * x.numel + grid3(C, A, B), tl.permute(x, 2, 0, 1))
    tl.store(out + 3 * x.numel + grid2(B * C, A), tl.trans(tl.reshape(x, A, B * C)))
    tl.store(out + 4 * x.numel + grid3(C, B, A), tl.permute(x > 0, 2, 1, 0))


@cases(
    "shape dtype warps",
    ((1, 64, 64), f16, 4),
    ((2, 128, 32), i8, 8),
    ((16, 8, 16), f32, 1),
    ((4, 2, 2), i16, 4),
    ((32, 4, 8), f64, 2),
    ((3, 10, 6), f16, 4),
)
def test_permutations(device, shape, dtype, warps):
    x = whole(shape, -120, 120)
    out = blank(device, (5, x.numel()), dtype)
    permute_every_way[(1,)](on(device, x, dtype), out, *shape, num_warps=warps)
    want = [x.permute(0, 2, 1), x.permute(1, 0, 2), x.permute(2, 0, 1), x.flatten(1).T, x.permute(2, 1, 0) > 0]
    for row, expected in enumerate(want):
        assert_same(out[row], expected.flatten(), f"result {row}")


@tegula.jit
def add_transpose(source, out, N: tl.constexpr):
    x = tl.load(source + grid2(N, N))
    tl.store(out + grid2(N, N), x + 2 * tl.trans(x))


@cases("n dtype warps", (128, f32, 8), (64, i8, 4), (32, f16, 1), (4, i64, 4), (24, i32, 2))
def test_tile_meets_its_transpose(device, n, dtype, warps):
    x = whole((n, n), -40, 40)
    out = blank(device, (n, n), dtype)
    add_transpose[(1,)](on(device, x, dtype), out, n, num_warps=warps)
    assert_same(out, x + 2 * x.T)


@tegula.jit
def swap_pairs(source, swapped, woven, M: tl.constexpr, N: tl.constexpr):
    even, odd = tl.split(tl.reshape(tl.load(source + grid2(M, N)), M, N // 2, 2))
    tl.store(swapped + grid3(M, N // 2, 2), tl.join(odd, even))
    tl.store(woven + grid2(M, N), tl.interleave(even + odd, even))


@cases("shape dtype warps", ((16, 64), f16, 4), ((1, 2), f32, 1), ((128, 4), i8, 8), ((5, 12), i64, 2))
def test_split_and_join(device, shape, dtype, warps):
    x = whole(shape, -60, 60)
    swapped, woven = blank(device, shape, dtype), blank(device, shape, dtype)
    swap_pairs[(1,)](on(device, x, dtype), swapped, woven, *shape, num_warps=warps)
    even, odd = x[:, ::2], x[:, 1::2]
    assert_same(swapped, torch.stack([odd, even], 2).flatten(1))
    assert_same(woven, torch.stack([even + odd, even], 2).flatten(1))


@tegula.jit
def take_slices(source, out, M: tl.constexpr, N: tl.constexpr):
    x = tl.load(source + grid2(M, N))
    store_tile(out, x[1:, : N // 2])
    store_tile(out + x.numel, x[::2, 1::3])
    store_tile(out + 2 * x.numel, x[M - 1, :])


@cases("shape warps", ((16, 64), 4), ((7, 10), 2))
def test_slices(device, shape, warps):
    x = whole(shape, 0, 999)
    out = blank(device, (3, x.numel()), i32)
    take_slices[(1,)](on(device, x, i32), out, *shape, num_warps=warps)
    for row, expected in enumerate([x[1:, : shape[1] // 2], x[::2, 1::3], x[-1]]):
        assert_same(out[row, : expected.numel()], expected.flatten(), f"result {row}")


@tegula.jit
def gather(source, index, out, M: tl.constexpr, N: tl.constexpr, P: tl.constexpr, Q: tl.constexpr, AXIS: tl.constexpr):
    tl.store(out + grid2(P, Q), tl.gather(tl.load(source + grid2(M, N)), tl.load(index + grid2(P, Q)), AXIS))


@cases(
    "shape picked axis dtype",
    ((32, 16), (64, 16), 0, f32),
    ((8, 128), (8, 4), 1, f16),
    ((2, 2), (2, 256), 1, i64),
    ((10, 6), (3, 6), 0, i8),
)
def test_gather(device, shape, picked, axis, dtype):
    x, index = whole(shape, -120, 120), whole(picked, 0, shape[axis] - 1)
    out = blank(device, picked, dtype)
    gather[(1,)](on(device, x, dtype), on(device, index, i32), out, *shape, *picked, axis)
    assert_same(out, x.gather(axis, index))
