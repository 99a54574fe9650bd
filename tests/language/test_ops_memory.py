"""Loads, stores and atomics, and the order in which a program's accesses take effect."""

import torch
from common import cases
from op_testing import UNWRITTEN, assert_same, bf16, blank, f16, f32, f64, grid2, i8, i32, i64, on, u32, whole

import tegula
import tegula.language as tl


@tegula.jit
def copy_window(source, sm, sn, padded, out, om, m, n, M: tl.constexpr, N: tl.constexpr):
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    inside = (rows < m) & (columns < n)
    x = tl.load(source + rows * sm + columns * sn, inside, -5)
    tl.store(padded + grid2(M, N), x)
    tl.store(out + rows * om + columns, x, inside)


@cases(
    "size block dtype start steps",
    ((30, 48), (32, 64), f16, 0, (64, 1)),
    ((30, 44), (32, 64), f16, 4, (52, 1)),
    ((7, 61), (8, 64), i8, 3, (61, 1)),
    ((16, 16), (16, 32), f32, 0, (1, 16)),
    ((5, 9), (6, 10), f64, 1, (40, 3)),
    ((3, 128), (4, 128), bf16, 0, (0, 1)),
    ((0, 16), (2, 16), i32, 0, (16, 1)),
)
def test_masked_window(device, size, block, dtype, start, steps):
    (m, n), (rows, columns) = size, block
    # The storage ends with the window, so a masked element that is read all the same lies outside it.
    storage = on(device, whole((start + max(m - 1, 0) * steps[0] + (n - 1) * steps[1] + 1,), 0, 70), dtype)
    x = storage.as_strided(size, steps, start)
    padded, out = blank(device, block, dtype), blank(device, (m + 1, n + 16), dtype)
    copy_window[(1,)](storage[start:], *steps, padded, out, out.stride(0), *size, *block)
    assert_same(padded, torch.nn.functional.pad(x.cpu(), (0, columns - n, 0, rows - m), value=-5))
    assert_same(out, torch.nn.functional.pad(x.cpu(), (0, 16, 0, 1), value=UNWRITTEN))


@tegula.jit
def scatter(index, out, N: tl.constexpr):
    tl.store(out + tl.load(index + tl.arange(0, N)), tl.arange(0, N))


def test_one_of_several_stores_to_an_address_wins(device):
    index = torch.randperm(1024) % 16
    out = blank(device, (16,), i64)
    scatter[(1,)](on(device, index), out, 1024)
    assert_same(index[out.cpu()], torch.arange(16))


@tegula.jit
def rotate_in_place(data, rounds, N: tl.constexpr):
    i = tl.arange(0, N)
    for _ in range(rounds):
        tl.store(data + i, tl.load(data + (i + 1) % N) + tl.load(data))


@cases("n warps", (1, 4), (16, 4), (32, 1), (1024, 8), (100, 2))
def test_accesses_take_effect_in_program_order(device, n, warps):
    x = whole((n,), 1, 99)
    data = on(device, x, i32)
    rotate_in_place[(1,)](data, 3, n, num_warps=warps)
    for _ in range(3):
        x = x.roll(-1) + x[0]
    assert_same(data, x)


@tegula.jit
def increment(data, N: tl.constexpr):
    tl.store(data + tl.arange(0, N), tl.load(data + tl.arange(0, N)) + 1)


@cases("n", 1, 32, 512)
def test_update_in_place_happens_once(device, n):
    data = on(device, torch.arange(n), i32)
    increment[(1,)](data, n)
    assert_same(data, torch.arange(n) + 1)


@tegula.jit
def increment_repeated(wrapped, diagonal):
    cells = wrapped + tl.arange(0, 1024) % 16
    tl.store(cells, tl.load(cells) + 1)
    cells = diagonal + tl.arange(0, 32)[:, None] + tl.arange(0, 32)[None, :]
    tl.store(cells, tl.load(cells) + 1)


def test_update_through_repeated_addresses_happens_once(device):
    wrapped, diagonal = on(device, torch.arange(16), i32), on(device, torch.arange(63), i32)
    increment_repeated[(1,)](wrapped, diagonal)
    assert_same(wrapped, torch.arange(16) + 1)
    assert_same(diagonal, torch.arange(63) + 1)


@tegula.jit
def each_atomic(cells, values, old, N: tl.constexpr):
    i = tl.arange(0, N)
    x = tl.load(values + i)
    keep = i % 3 != 1
    tl.store(old + i, tl.atomic_add(cells + i, x, keep), keep)
    tl.store(old + N + i, tl.atomic_max(cells + N + i, x, keep), keep)
    tl.store(old + 2 * N + i, tl.atomic_min(cells + 2 * N + i, x, keep), keep)
    tl.store(old + 3 * N + i, tl.atomic_xchg(cells + 3 * N + i, x, keep), keep)
    if x.dtype.is_int():
        tl.store(old + 4 * N + i, tl.atomic_and(cells + 4 * N + i, x, keep), keep)
        tl.store(old + 5 * N + i, tl.atomic_or(cells + 5 * N + i, x, keep), keep)
        tl.store(old + 6 * N + i, tl.atomic_xor(cells + 6 * N + i, x, keep), keep)


@cases("n dtype", (512, i32), (4, i64), (64, u32), (128, f32), (6, f64))
def test_atomics(device, n, dtype):
    low = -50 if dtype.is_signed else 0
    start, x = whole((n,), low, 50), whole((n,), low, 50)
    want = [start + x, start.maximum(x), start.minimum(x), x]
    want += [] if dtype.is_floating_point else [start & x, start | x, start ^ x]
    cells, old = on(device, start.expand(len(want), n), dtype), blank(device, (len(want), n), dtype)
    each_atomic[(1,)](cells, on(device, x, dtype), old, n)
    keep = torch.arange(n) % 3 != 1
    assert_same(cells, torch.where(keep, torch.stack(want), start))
    assert_same(old, torch.where(keep, start, UNWRITTEN).expand(old.shape))


@tegula.jit
def add_columns(source, totals, M: tl.constexpr, N: tl.constexpr):
    x = tl.load(source + tl.program_id(0) * M * N + grid2(M, N))
    tl.atomic_add(totals + grid2(M, N) % N, x, sem="relaxed")


@cases("shape dtype", ((8, 64), f16), ((4, 2), bf16), ((32, 32), f32), ((3, 5), i32))
def test_atomic_sums_that_collide(device, shape, dtype):
    x = whole((5, *shape), -2, 2)
    totals = on(device, torch.zeros(shape[1]), dtype)
    add_columns[(5,)](on(device, x, dtype), totals, *shape)
    assert_same(totals, x.sum((0, 1)))


@tegula.jit
def add_under_lock(lock, totals, N: tl.constexpr):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(totals + tl.arange(0, N), tl.load(totals + tl.arange(0, N)) + tl.program_id(0))
    tl.atomic_xchg(lock, 0)


def test_lock(device):
    lock, totals = on(device, torch.zeros(1), i32), on(device, torch.arange(256), i32)
    add_under_lock[(20,)](lock, totals, 256)
    assert_same(totals, torch.arange(256) + sum(range(20)))
    assert lock.item() == 0


@cases("dtype bits", (f32, i32), (f64, i64))
def test_atomic_extremes_of_every_pair_of_floats(device, dtype, bits):
    """A NaN of either sign gives way, in memory and as the operand."""
    nan, inf = float("nan"), float("inf")
    values = torch.tensor([nan, -nan, inf, -inf, 2.5, -2.5, -1, 0], dtype=dtype)
    start, x = values.repeat_interleave(8), values.repeat(8)
    cells, old = on(device, start.expand(4, 64), dtype), blank(device, (4, 64), dtype)
    each_atomic[(1,)](cells, on(device, x, dtype), old, 64)
    keep = torch.arange(64) % 3 != 1
    want = torch.stack([start.fmax(x), start.fmin(x)]).where(keep, start)
    torch.testing.assert_close(cells[1:3].cpu(), want, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(old[1:3].cpu()[:, keep].view(bits), start.expand(2, 64)[:, keep].view(bits))


@cases("dtype", f16, bf16)
def test_atomics_on_the_last_of_an_odd_number_of_halves(device, dtype):
    @tegula.jit
    def kernel(x):
        tl.atomic_add(x + 6, 2.0)
        tl.atomic_max(x + 6, 1.0)

    x = torch.zeros(7, dtype=dtype, device=device)
    kernel[(1,)](x)
    assert x.tolist() == [0] * 6 + [2]
