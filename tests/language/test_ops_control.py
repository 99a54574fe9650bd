"""Loops and branches that carry tiles, with work inside them that needs all the threads of a block."""

import torch
from common import cases
from op_testing import assert_same, blank, f16, f32, grid2, i32, on, whole

import tegula
import tegula.language as tl


@tegula.jit
def halve_until_small(source, out, counts, M: tl.constexpr, N: tl.constexpr):
    place = tl.program_id(0) * M * N + grid2(M, N)
    x = tl.load(source + place)
    count = 0
    while tl.max(x) > 9:
        x = tl.where(x == tl.max(x, 0)[None, :], x // 2, x)
        count += 1
    tl.store(out + place, x)
    tl.store(counts + tl.program_id(0), count)


@cases("shape warps", ((8, 32), 4), ((3, 5), 2))
def test_while_on_a_reduction(device, shape, warps):
    x = whole((3, *shape), 0, 9) * torch.tensor([1, 3, 9])[:, None, None]
    out, counts = blank(device, x.shape, i32), blank(device, (3,), i32)
    halve_until_small[(3,)](on(device, x, i32), out, counts, *shape, num_warps=warps)
    for program, tile in enumerate(x):
        count = 0
        while tile.max() > 9:
            tile, count = torch.where(tile == tile.amax(0), tile // 2, tile), count + 1
        assert_same(out[program], tile)
        assert counts[program] == count


@tegula.jit
def trade_places(source, out, steps, N: tl.constexpr):
    a = tl.load(source + grid2(N, N))
    b = tl.zeros_like(a) + 1
    for step in range(steps):
        if step % 3 == 0:
            a, b = b, tl.trans(a)
        elif step % 3 == 1:
            for _ in range(step):
                b += tl.max(a, 1)[:, None]
        else:
            a = tl.cumsum(b, 0) % 11
    tl.store(out + grid2(N, N), a - b)


@cases("n warps", (32, 4), (4, 8))
def test_carried_tiles_change_places_and_layouts(device, n, warps):
    for steps in (0, 2, 7):
        a, b = whole((n, n), 0, 9), torch.ones(n, n, dtype=torch.int64)
        out = blank(device, (n, n), i32)
        trade_places[(1,)](on(device, a, i32), out, steps, n, num_warps=warps)
        for step in range(steps):
            if step % 3 == 0:
                a, b = b, a.T
            elif step % 3 == 1:
                b = b + step * a.amax(1, True)
            else:
                a = b.cumsum(0) % 11
        assert_same(out, a - b, f"{steps} steps")


@tegula.jit
def sparse_products(a, b, picks, out, count, N: tl.constexpr):
    if tl.program_id(0) == 1:
        return
    for row in range(2):
        total = tl.zeros((N, N), tl.float32)
        for i in range(count):
            pick = tl.load(picks + row * count + i)
            lhs = tl.load(a + i * N * N + grid2(N, N))
            if pick >= 0:
                total += tl.dot(lhs, tl.load(b + pick * N * N + grid2(N, N)))
        tl.store(out + row * N * N + grid2(N, N), total)


@cases("n warps", (64, 4), (32, 2))
def test_dot_under_a_branch_in_nested_loops(device, n, warps):
    a, b = whole((2, 4, n, n))
    picks = torch.tensor([[2, -1, 0, 3], [-1, -1, 1, -1]])
    out = blank(device, (2, n, n), f32)
    sparse_products[(2,)](on(device, a, f16), on(device, b, f16), on(device, picks, i32), out, 4, n, num_warps=warps)
    assert_same(out, (a @ b[picks] * (picks >= 0)[:, :, None, None]).sum(1))
