"""What only the CPU back end has: overlap tests, streaming stores, PyTorch's threads, a choice of instruction sets."""

import ctypes
import mmap
import os
import platform
import re
import subprocess
import sys
from math import inf, nan
from pathlib import Path

import pytest
import torch

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice


@tegula.jit
def doubled(source, target, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, 2 * tl.load(source + i, i < n), i < n)


@tegula.jit
def product(a, b, c, b_k, b_n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :], tl.arange(0, K)
    tl.store(c + m * N + n, tl.dot(tl.load(a + m * K + k[None, :]), tl.load(b + k[:, None] * b_k + n * b_n)))


@tegula.jit
def long_chain(x, STEPS: tl.constexpr):
    at = x + tl.arange(0, 32)
    value = tl.load(at)
    for step in tl.static_range(STEPS):
        value = (value ^ step) + 3
    tl.store(at, value)


@tegula.jit
def column_sums(x, sums, ROWS: tl.constexpr):
    columns = tl.arange(0, 16)
    tl.store(sums + columns, tl.sum(tl.load(x + 16 * tl.arange(0, ROWS)[:, None] + columns), axis=0))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_long_sum_of_narrow_floats_keeps_growing(dtype):
    sums = torch.empty(16, dtype=dtype)
    column_sums[(1,)](torch.ones(4096, 16, dtype=dtype), sums, 4096)
    assert sums.tolist() == [4096] * 16


@pytest.mark.parametrize("shift", [-256, -17, -1, 0, 1, 17, 255, 256])
def test_a_store_follows_the_whole_load_that_it_overlaps(shift):
    memory = torch.arange(768.0)
    expected = memory.clone()
    expected[256 + shift : 512 + shift] = 2 * memory[256:512]
    doubled[(1,)](memory[256:], memory[256 + shift :], 256, BLOCK=256)
    assert torch.equal(memory, expected)


@pytest.mark.parametrize("offset", [0, 4, 1])
def test_an_output_larger_than_the_cache(offset):
    n = (1 << 24) + 5
    source, target = torch.arange(n, dtype=torch.int32), torch.zeros(n + 16, dtype=torch.int32)
    doubled[(tegula.cdiv(n, 1024),)](source, target[offset:], n, BLOCK=1024)
    assert torch.equal(target[offset : offset + n], 2 * source)
    assert not target[offset + n :].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(64, 128, 32), (13, 83, 18), (5, 16, 7), (1, 200, 2)], ids=str)
def test_blocks_and_remainders_of_a_product(shape, transposed, dtype):
    m, n, k = shape
    a, b, c = torch.randint(-8, 9, (m, k)).to(dtype), torch.randint(-8, 9, (k, n)).to(dtype), torch.empty(m, n)
    if transposed:
        b = b.T.contiguous().T
    product[(1,)](a, b, c, *b.stride(), m, n, k)
    assert torch.equal(c, a.float() @ b.float())


def test_a_long_unrolled_chain():
    x = torch.arange(32, dtype=torch.int32)
    expected = x.clone()
    for step in range(400):
        expected = (expected ^ step) + 3
    long_chain[(1,)](x, 400)
    assert torch.equal(x, expected)


@tegula.jit
def weighted_rows(x, total, n, ROWS: tl.constexpr, KEEPS_EACH: tl.constexpr):
    i = tl.arange(0, 64)
    weighted, plain = tl.zeros([64], tl.float32), tl.zeros([64], tl.float32)
    for row in tl.static_range(ROWS):
        loaded = tl.load(x + row * n + i, i < n, 0)
        weighted = tl.fma(loaded, float(row % 5), weighted)
        if KEEPS_EACH:
            plain += loaded
    tl.store(total + i, weighted, i < n)
    if KEEPS_EACH:
        tl.store(total + n + i, plain, i < n)


@pytest.mark.parametrize("keeps_each", [False, True])
def test_a_long_computation_is_cut_into_short_loops(keeps_each, tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path))
    rows, n = 200, 51
    x = torch.randint(-9, 10, (rows, n)).float()
    expected = torch.stack([(torch.arange(rows) % 5).float() @ x, x.sum(0) if keeps_each else x[1]])
    weighted_rows[(1,)](x, x, n, rows, keeps_each)  # In place, so every load must still come before the stores.
    assert torch.equal(x[:2], expected)

    [listing] = tmp_path.rglob("*.ll")
    loops = re.split(r"br i1 .*, label %\.loopexit", listing.read_text())
    assert 0 < max(loop.count("@llvm.fma") for loop in loops) < rows


def run_script(script, **environment):
    """Runs code in a new process, with this module's names."""
    prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); from {Path(__file__).stem} import *\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def check_parallel_launch():
    source, target = torch.arange(1 << 14).numpy().repeat(64), torch.empty(1 << 20, dtype=torch.int64).numpy()
    doubled[(1024,)](source, target, 1 << 20, BLOCK=1024)
    assert (target == 2 * source).all()


@tegula.jit
def fail_while_awaited(arrived, released):
    if tl.program_id(0) == 0:
        while tl.atomic_add(arrived, 0) == 0:
            pass
        tl.device_assert(tl.load(released) != 0, "gave up")
    else:
        tl.atomic_xchg(arrived, 1)
        while tl.atomic_add(released, 0) == 0:
            pass


def test_a_failed_assertion_ends_the_programs_that_wait():
    result = run_script("""
torch.set_num_threads(2)
fail_while_awaited[(2,)](*torch.zeros(2, 1, dtype=torch.int32), debug=True)
""")
    assert "assertion failed in program (0, 0, 0): gave up" in result.stderr


def test_borrows_pytorchs_threads_except_after_fork():
    result = run_script(
        """
threads = lambda: len(os.listdir("/proc/self/task"))
torch.set_num_threads(3)
torch.ones(1 << 20).exp()
before = threads()
check_parallel_launch()
assert threads() == before
if os.fork() == 0:
    check_parallel_launch()
    os._exit(0 if threads() == 3 else 1)
assert os.wait()[1] == 0
""",
        OMP_NUM_THREADS="3",
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 instruction sets")
def test_the_instruction_set_can_be_chosen(tmp_path):
    result = run_script("check_parallel_launch()", TEGULA_CPU="sse2", TEGULA_DUMP=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assembly = next(tmp_path.glob("doubled*/*.s")).read_text()
    assert "%xmm" in assembly
    assert "%ymm" not in assembly
    assert "TEGULA_CPU asks for neon" in run_script("check_parallel_launch()", TEGULA_CPU="neon").stderr


@tegula.jit
def row_statistics(x, out, n, fill, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + i, i < n, fill)
    shifted = tl.exp2(row - tl.max(row))
    tl.store(out, tl.sum(shifted))
    tl.store(out + 1, tl.sum(row))
    tl.store(out + 2 + i, tl.cumsum(shifted), i < n)


@pytest.mark.parametrize("fill", [0.0, 5.0, -inf, inf, nan])
def test_what_lies_past_a_mask_counts_in_reductions(fill):
    for n in (-3, 0, 1, 16, 31, 480, 495, 496, 511, 512, 600):
        x, out = torch.randint(4, (512,)).float(), torch.zeros(514)
        row_statistics[(1,)](x, out, n, fill, 512)
        inside = torch.arange(512) < n
        row = torch.where(inside, x, fill)
        top = row[~row.isnan()].max() if n > 0 else fill
        shifted = torch.exp2(row - top)
        expected = torch.cat([shifted.sum()[None], row.sum()[None], torch.where(inside, shifted.cumsum(0), 0)])
        torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


@tegula.jit
def add_atomically(target, old, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    ones = tl.full((BLOCK,), 1, target.dtype.element_ty)
    tl.store(old + tl.program_id(0) * BLOCK + i, tl.atomic_add(target + i, ones, i < n))
    tl.atomic_add(target + tl.program_id(0) % n, 0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.int32], ids=str)
def test_wide_and_single_atomics_lose_nothing(dtype):
    memory, old = torch.zeros(64, dtype=dtype), torch.empty(2000, 64, dtype=dtype)
    add_atomically[(2000,)](memory[1:], old, 50, 64)
    assert memory.tolist() == [0] + [2000] * 50 + [0] * 13
    assert torch.equal(old[:, :50].sort(0).values, torch.arange(2000).to(dtype)[:, None].expand(-1, 50))


@tegula.jit
def apply(out, x, y, FUNCTION: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, FUNCTION(tl.load(x + i), tl.load(y + i)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("block", [2, 256])
@pytest.mark.parametrize("name", ["pow", "atan2"])
def test_the_c_librarys_vector_functions(name, block, dtype):
    values = torch.tensor([0.0, -0.0, 1, -1, 2, -3, 0.5, -0.7, 1e-40, 30, 1e30, 2.5, 7, inf, -inf, nan])
    x, y = torch.cartesian_prod(values, values).T.to(dtype).contiguous()
    out = torch.empty_like(x)
    apply[(256 // block,)](out, x, y, getattr(libdevice, name), block)
    expected = getattr(torch, name)(x.double(), y.double()).to(dtype)
    torch.testing.assert_close(out, expected, rtol=4 * torch.finfo(dtype).eps, atol=1e-44, equal_nan=True)


@tegula.jit
def partly_stored(a, out, rows, columns, USE: tl.constexpr):
    i = tl.arange(0, 64)
    at = i[:, None] * 64 + i[None, :]
    x, inside = tl.load(a + at), (i[:, None] < rows) & (i[None, :] < columns)
    y = tl.dot(x, x)
    if USE == "turned":
        y += y.T
    elif USE == "left":
        y = tl.dot(y, x)
    elif USE == "right":
        y = tl.dot(x, y)
    elif USE == "summed":
        y += tl.sum(y, axis=0)[None, :]
    elif USE == "twice":
        tl.store(out + at, y, i[:, None] < rows + 20)
    elif USE == "growing":
        for step in range(rows):
            limit = step * 9
            y = tl.dot(x, x, y)
            tl.store(out + at, y, i[:, None] < limit)
        inside = inside & (rows < 0)
    tl.store(out + at, y, inside)


@pytest.mark.parametrize("use", ["plain", "turned", "left", "right", "summed", "twice", "growing"])
def test_a_product_skips_only_what_nobody_sees(use):
    for rows, columns in [(1, 64), (7, 17), (64, 1), (0, 5), (70, 70)]:
        x, out, expected = torch.randint(-2, 3, (64, 64)).float(), torch.zeros(64, 64), torch.zeros(64, 64)
        partly_stored[(1,)](x, out, rows, columns, use)
        y = x @ x
        y = {"turned": y + y.T, "left": y @ x, "right": x @ y, "summed": y + y.sum(0)}.get(use, y)
        if use == "growing":
            expected[: max(rows - 1, 0) * 9] = (y * (rows + 1))[: max(rows - 1, 0) * 9]
        else:
            expected[:rows, :columns] = y[:rows, :columns]
        if use == "twice":
            expected[: rows + 20] = y[: rows + 20]
        assert torch.equal(out, expected)


@tegula.jit
def narrowed_totals(source, target, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(target + i, tl.cumsum(tl.load(source + i)).to(target.dtype.element_ty), i < n)


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (torch.int16, torch.int8),
        (torch.int32, torch.int8),
        (torch.int32, torch.int16),
        (torch.int64, torch.int8),
        (torch.int64, torch.int16),
        (torch.int64, torch.int32),
        (torch.float32, torch.bfloat16),
        (torch.float32, torch.float8_e4m3fn),
    ],
    ids=str,
)
def test_a_narrowing_store_of_one_lane_spares_its_neighbours(wide, narrow):
    # An argument that equals 1 is a constant, so LLVM can tell that the mask has one lane.
    for block in (3, 5, 9):
        for n in (1, 2):
            target = torch.full((16,), -1).to(narrow)
            narrowed_totals[(1,)](torch.ones(block, dtype=wide), target, n, block)
            assert target.float().tolist() == [1, 2][:n] + [-1] * (16 - n), (block, n)


@tegula.jit
def count(bins, weights, totals, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(totals + tl.load(bins + i, i < n), tl.load(weights + i, i < n), i < n)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize(("size", "apart"), [(1, 1), (200, 1), (9, 1024), (3000, 1), (1 << 20, 1)])
def test_scattered_counts_lose_nothing(size, apart, dtype):
    n = 100_000
    bins, weights = torch.randint(size, (n,)) * apart, torch.randint(-(2**31), 2**31, (n,), dtype=dtype)
    totals = torch.ones(size * apart, dtype=dtype)
    expected = totals.index_add(0, bins, weights)
    count[(tegula.cdiv(n, 2048),)](bins, weights, totals, n, 2048)
    assert torch.equal(totals, expected)


@tegula.jit
def carried_columns(x, out, n, fill, USE: tl.constexpr):
    i = tl.arange(0, 512)
    total, before = tl.zeros((512,), tl.float32), tl.zeros((512,), tl.float32)
    for row in range(5):
        width = n - 40 * row if USE == "narrowing" else n
        total, before = total + tl.load(x + row * 512 + i, i < width, fill), total
        if USE == "spreading":
            total += tl.sum(before) % 3
    if USE == "stored":
        tl.store(out + i, total + before, i < n)
    elif USE == "wider":
        tl.store(out + i, total, i < n + 100)
    else:
        tl.store(out, tl.sum(total) + tl.max(before))


@pytest.mark.parametrize("use", ["stored", "wider", "summed", "narrowing", "spreading"])
def test_a_carried_tile_is_cut_to_its_mask_only_where_nothing_shows(use, monkeypatch):
    x = torch.randint(4, (5, 512)).float()

    def results(target):
        monkeypatch.setenv("TEGULA_TARGET", target)
        outs = torch.zeros(6, 512)
        for out, n in zip(outs, (0, 17, 31, 200, 495, 600), strict=True):
            carried_columns[(1,)](x, out, n, 7.0, use)
        return outs

    assert torch.equal(results("cpu"), results("interpreter"))


@tegula.jit
def rows_times_weights(x, w, y, M, N, K, BM: tl.constexpr):
    m, n = tl.program_id(1) * BM + tl.arange(0, BM)[:, None], tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((BM, 64), tl.float32)
    for start in range(0, K, 64):
        k = start + tl.arange(0, 64)
        total += tl.dot(tl.load(x + m * K + k[None, :], m < M, 0.0), tl.load(w + n * K + k[:, None]))
    tl.store(y + m * N + n, total, m < M)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("block", [16, 64])
def test_a_rows_bits_depend_on_neither_its_batch_nor_the_threads(block, dtype):
    x, w, threads = torch.randn(100, 512).to(dtype), torch.randn(256, 512).to(dtype), torch.get_num_threads()

    def multiply(rows):
        y = torch.empty(len(rows), 256)
        rows_times_weights[4, tegula.cdiv(len(rows), block)](rows, w, y, len(rows), 256, 512, block)
        return y

    expected = multiply(x)
    torch.testing.assert_close(expected, x.float() @ w.float().T, rtol=1e-4, atol=1e-3)
    try:
        for first, rows, team in [(7, 1, 1), (3, 2, 3), (50, 5, 2), (9, 16, 1), (1, 17, 3), (20, 80, 1)]:
            torch.set_num_threads(team)
            assert torch.equal(multiply(x[first : first + rows]), expected[first : first + rows])
    finally:
        torch.set_num_threads(threads)


@tegula.jit
def channels_last(x, y, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row, column = (
        tl.program_id(1) * 32 + tl.arange(0, 32)[:, None],
        tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[None, :],
    )
    inside = (column < WIDTH) & (row < 120)
    tile = tl.load(x + row * WIDTH + column, inside, 1)
    tl.store(y + row % 40 + 40 * column + 40 * WIDTH * (row // 40), tile + tl.sum(tile, 1)[:, None], inside)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8], ids=str)
@pytest.mark.parametrize(("width", "block"), [(9, 16), (49, 32), (3, 64)])
def test_tiny_ragged_rows_that_end_at_an_unmapped_page(width, block, dtype):
    pages, size = mmap.mmap(-1, 9 * mmap.PAGESIZE), 120 * width * dtype.itemsize
    x = torch.frombuffer(pages, dtype=dtype, count=120 * width, offset=8 * mmap.PAGESIZE - size).view(3, 40, width)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(x.data_ptr() + size), mmap.PAGESIZE, 0) == 0
    y = torch.zeros(3, width, 40, dtype=dtype)
    channels_last[tegula.cdiv(width, block), 4](x.random_(2), y, width, block)
    blocks = torch.nn.functional.pad(x, (0, -width % block), value=1).unflatten(2, (-1, block))
    assert torch.equal(y.mT, (blocks + blocks.sum(3, True, dtype=dtype)).flatten(2)[..., :width])


@tegula.jit
def plus_every_fifth(x, y):
    row, column = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
    at, inside = row * 100 + column, (column < 9) & (row < 7)
    tl.store(y + row * 16 + column, tl.load(x + at + 4 * column, inside, 2) + tl.load(x + at, inside, 1))


def test_a_tiny_ragged_row_shares_its_mask_with_a_strided_one():
    x, y = torch.arange(800.0).view(8, 100), torch.empty(8, 16)
    plus_every_fifth[(1,)](x, y)
    assert torch.equal(y, torch.nn.functional.pad(x[:7, :9] + x[:7, :45:5], (0, 7, 0, 1), value=3))


@tegula.jit
def turned_in_groups(x, out, BY_MASK: tl.constexpr):
    row, column = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 16)[None, :]
    in_group = row & 63 if BY_MASK else row % 64
    tl.store(out + row // 64 * 1024 + column * 64 + in_group, tl.load(x + row * 16 + column))


@pytest.mark.parametrize("by_mask", [False, True])
def test_a_store_along_wrapping_rows_transposes_in_registers(by_mask, tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path))
    x, out = torch.randn(2, 64, 16), torch.empty(2, 16, 64)
    turned_in_groups[(4,)](x, out, by_mask)
    assert torch.equal(out, x.mT)
    [listing] = tmp_path.rglob("*.ll")
    assert re.search(r"shufflevector <\d+ x float> %\S+, <\d+ x float> %", listing.read_text())
