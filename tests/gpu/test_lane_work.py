"""The cheaper forms of reductions, sorts, divisions and sines: that they are taken, and give what the plain ones do."""

import math
import re

import pytest
import torch
from common import as_options_ask, cases

import tegula
import tegula.language as tl

pytestmark = as_options_ask
f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64


def count(compiled, op):
    return len(re.findall(rf" {op} ", compiled.asm["thread"]))


def same(got, want):
    """Tells the zeros apart, but not the NaNs."""
    got, want = got.cpu().double(), want.double()
    return bool(((got == want) & (got.signbit() == want.signbit()) | got.isnan() & want.isnan()).all())


def awkward_rows(rows, columns, dtype):
    """Full of ties. Some rows are all NaN, all zeros, or NaN before an infinity."""
    x = torch.randint(-3, 3, (rows, columns)).to(dtype)
    if dtype.is_floating_point:
        x[0], x[1], x[2], x[3] = math.nan, x[1] * 0, -math.inf, math.inf
        x[2:6, : columns // 2 + 1 : 3] = math.nan
    return x


@tegula.jit
def places(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)


@tegula.jit
def last_greatest_or_nan(i, a, j, b):
    ties = (a == b) | (a != a) & (b != b)
    keeps = tl.where(ties, i > j, (a > b) | (a != a))
    return tl.where(keeps, i, j), tl.where(keeps, a, b)


@tegula.jit
def greater_or_nan(a, b):
    return tl.where((a > b) | (a != a), a, b)


@tegula.jit
def find_extremes(x, values, indices, ROWS: tl.constexpr, COLUMNS: tl.constexpr, INDEX: tl.constexpr):
    rows, tile = tl.arange(0, ROWS), tl.load(x + tl.program_id(0) * ROWS * COLUMNS + places(ROWS, COLUMNS))
    rows += tl.program_id(0) * ROWS
    columns = tl.broadcast_to(tl.arange(0, COLUMNS).to(INDEX), tile.shape)
    last, greatest = tl.reduce((columns, tile), 1, last_greatest_or_nan)
    found = tl.max(tile, 1, return_indices=True), tl.min(tile, 1, return_indices=True), (greatest, last)
    for i in tl.static_range(3):
        tl.store(values + rows * 6 + i, found[i][0])
        tl.store(indices + rows * 3 + i, found[i][1])
    tl.store(values + rows * 6 + 3, tl.max(tile, 1))
    tl.store(values + rows * 6 + 4, tl.min(tile, 1))
    tl.store(values + rows * 6 + 5, tl.reduce(tile, 1, greater_or_nan))


@cases(
    "rows columns dtype index warps",
    (1, 4096, f32, tl.int32, 8),
    (8, 256, bf16, tl.int32, 2),
    (1, 512, f64, tl.int64, 4),
    (2, 32, torch.int8, tl.int64, 1),
    (2, 100, f16, tl.int32, 4),
)
def test_extremes_with_ties_zeros_and_nans(device, rows, columns, dtype, index, warps):
    x = awkward_rows(8, columns, dtype)
    values, indices = torch.empty(8, 6, dtype=dtype, device=device), torch.empty(8, 3, dtype=torch.int64, device=device)
    find_extremes[(8 // rows,)](x.to(device), values, indices, rows, columns, index, num_warps=warps)

    def best(row, rank):
        return max(range(columns), key=lambda i: rank(math.isnan(row[i]), 0 if math.isnan(row[i]) else row[i], i))

    ranks = [lambda nan, v, i: (not nan, v, -i), lambda nan, v, i: (not nan, -v, -i), lambda nan, v, i: (nan, v, i)]
    want = torch.tensor([[best(row, rank) for rank in ranks] for row in x.tolist()])
    assert torch.equal(indices.cpu(), want)
    assert same(values[:, :3], x.gather(1, want))
    torch.testing.assert_close(values[:, 3:].cpu(), x.gather(1, want), rtol=0, atol=0, equal_nan=True)


def test_extremes_of_a_warp_need_no_shuffle(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_80")
    compiled = find_extremes.warmup(f32, f32, torch.int64, 1, 1024, tl.int32, num_warps=1)
    assert count(compiled, "reduce_lanes") == 12
    assert count(compiled, "shuffle") == 0


@tegula.jit
def keeps_the_left_of_equals(a, i, b, j):
    return tl.where(a >= b, a, b), tl.where(a >= b, i, j)


def test_a_combiner_that_ignores_indices_is_not_taken_for_argmax(target):
    @tegula.jit
    def kernel(x, out):
        i = tl.arange(0, 32)
        tl.store(out, tl.reduce((tl.load(x + i), 100 - i), 0, keeps_the_left_of_equals)[1])

    out = torch.zeros(1, dtype=torch.int32, device=target.device)
    compiled = kernel[(1,)](torch.ones(32, device=target.device), out, num_warps=1)
    assert out.item() == 100
    assert not target.name.startswith("sim") or count(compiled, "reduce_lanes") == 0


@tegula.jit
def sums_of_rows(x, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    tile = tl.load(x + places(ROWS, COLUMNS))
    mean = tl.sum(tile, 1) / COLUMNS
    spread = tl.sum(tile * tile, 1) / COLUMNS - mean * mean
    tl.store(out + places(ROWS, COLUMNS), tile * spread[:, None] + mean[:, None])


@cases("rows columns warps", (16, 128, 1), (8, 1024, 8), (1, 4096, 16), (4, 2048, 16))
def test_lanes_share_out_sums(target, rows, columns, warps):
    x = torch.randint(-2, 3, (rows, columns), device=target.device).float()
    out = torch.empty_like(x)
    compiled = sums_of_rows[(1,)](x, out, rows, columns, num_warps=warps)
    torch.testing.assert_close(out, x * x.var(1, correction=0, keepdim=True) + x.mean(1, keepdim=True))
    if target.name == "sim:sm_90":
        assert count(compiled, "sync_threads") <= 2
        assert count(compiled, "shuffle") <= 2 * (2 * rows + 8)


@cases("rows columns warps", (16, 128, 4), (32, 64, 2))
def test_sums_that_end_in_different_layouts(device, rows, columns, warps):
    @tegula.jit
    def kernel(x, totals, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
        tile = tl.load(x + places(ROWS, COLUMNS))
        stored, spread = tl.sum(tile * tile, 0), tl.sum(tile, 0)
        tl.store(x + places(ROWS, COLUMNS), tile - spread[None, :])
        tl.store(totals + tl.arange(0, COLUMNS), stored)

    before = torch.randint(-9, 9, (rows, columns), device=device).float()
    x, totals = before.clone(), torch.empty(columns, device=device)
    kernel[(1,)](x, totals, rows, columns, num_warps=warps)
    assert torch.equal(totals, before.square().sum(0))
    assert torch.equal(x, before - before.sum(0))


@tegula.jit
def keep_best(x, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr, K: tl.constexpr, DESCENDING: tl.constexpr):
    tl.store(out + places(ROWS, K), tl.topk(tl.load(x + places(ROWS, COLUMNS)), K, descending=DESCENDING))


@cases(
    "rows columns k dtype descending",
    (4, 128, 8, f32, True),
    (3, 50, 5, f16, False),
    (1, 1024, 1, torch.uint8, True),
    (2, 16, 16, torch.int64, False),
)
def test_top_k(target, rows, columns, k, dtype, descending):
    x = torch.randint(-99, 99, (rows, columns), device=target.device).to(dtype)
    out = x.new_empty(rows, k)
    compiled = keep_best[(1,)](x, out, rows, columns, k, descending)
    assert torch.equal(out, x.sort(descending=descending).values[:, :k])
    if target.name == "sim:sm_90" and k == 8:
        assert count(compiled, "shuffle") <= 40


@tegula.jit
def side_of_pairs(x, side: tl.constexpr, distance: tl.constexpr):
    pairs = tl.reshape(x, (-1, 2, distance))
    kept = tl.sum(
        pairs * (tl.arange(0, 2) if side else 1 - tl.arange(0, 2)).to(x.dtype)[None, :, None], 1, keep_dims=True
    )
    return tl.reshape(tl.broadcast_to(kept.to(x.dtype), pairs.shape), x.shape)


@tegula.jit
def sorting_order(x, out):
    keys, columns = tl.load(x + places(4, 64)), tl.arange(0, 64)[None, :]
    order = tl.broadcast_to(columns, keys.shape)
    for stage in tl.static_range(1, 7):
        for level in tl.static_range(stage - 1, -1, -1):
            low, high = side_of_pairs(keys, 0, 1 << level), side_of_pairs(keys, 1, 1 << level)
            swaps = (low > high) != (columns >> stage & 1)
            keys ^= tl.where(swaps, low ^ high, 0)
            order ^= tl.where(swaps, side_of_pairs(order, 0, 1 << level) ^ side_of_pairs(order, 1, 1 << level), 0)
    tl.store(out + places(4, 64), order)


def test_indices_of_a_sorting_network_stay_in_their_lanes(target):
    x = torch.stack([torch.randperm(64) for _ in range(4)]).int().to(target.device)
    out = torch.empty_like(x)
    compiled = sorting_order[(1,)](x, out)
    assert torch.equal(out, x.argsort().int())
    if target.name == "sim:sm_90":
        assert count(compiled, "store_shared") == 0
        assert count(compiled, "shuffle") == 2 * 2 * 15  # Two keys and two indices, in 15 steps across lanes.


@pytest.mark.parametrize("dtype", [f32, bf16, torch.int8])
def test_a_side_of_pairs_is_still_a_sum_of_products(device, dtype):
    @tegula.jit
    def kernel(x, out):
        i = tl.arange(0, 512)
        for level in tl.static_range(9):
            tl.store(out + level * 512 + i, side_of_pairs(tl.load(x + i), level % 2, 1 << level))

    x = awkward_rows(16, 32, dtype).flatten()
    out = torch.empty(9, 512, dtype=dtype, device=device)
    kernel[(1,)](x.to(device), out)
    for level, row in enumerate(out):
        low, high = x.view(-1, 2, 1, 1 << level).unbind(1)
        assert same(row, (high + low * 0 if level % 2 else low + high * 0).repeat(1, 2, 1).flatten())


def test_scan_takes_the_layout_of_the_access_along_it(target):
    @tegula.jit
    def kernel(x, out):
        tile = tl.load(x + tl.trans(places(256, 8))).to(tl.float32)
        tl.store(out + places(8, 256), tl.cumsum(tile, 1))

    x, out = torch.randint(5, (256, 8), device=target.device).half(), torch.empty(8, 256, device=target.device)
    compiled = kernel[(1,)](x, out)
    assert torch.equal(out, x.T.float().cumsum(1))
    if target.name == "sim:sm_90":
        assert count(compiled, "shuffle") <= 24


@tegula.jit
def divide_and_compare(x, out, y):
    i = tl.arange(0, 4096)
    value, small = tl.load(x + i), tl.load(x + i).to(tl.int32).to(tl.int64)
    results = value // y, value % y, value.to(tl.uint64) % y.to(tl.uint64), small == y, small != y, i < y, y <= i
    for r in tl.static_range(len(results)):
        tl.store(out + r * 4096 + i, results[r])


@pytest.mark.parametrize("y", [7, -7, 2**32 - 1, 2**32 + 7, -(2**40)])
def test_wide_integers_that_are_mostly_small(device, y):
    x = torch.arange(4096)
    x[1000:1006] = torch.tensor([2**32 - 1, 2**32, -7, 2**31, 2**62 + 7, -(2**63)])
    out = torch.empty(7, 4096, dtype=torch.int64, device=device)
    signature = {"x": "*i64", "out": "*i64", "y": "i64"}
    tegula.compile(tegula.compiler.ASTSource(divide_and_compare, signature))[(1,)](x.to(device), out, y)
    unsigned = torch.tensor([(v % 2**64 % (y % 2**64) + 2**63) % 2**64 - 2**63 for v in x.tolist()])
    small, i = x.int().long(), torch.arange(4096)
    want = x.div(y, rounding_mode="trunc"), x.fmod(y), unsigned, small == y, small != y, i < y, y <= i
    assert torch.equal(out.cpu(), torch.stack(want))


def test_sine_and_cosine_of_positions_share_one_rare_branch(target):
    @tegula.jit
    def kernel(out, step):
        i = tl.arange(0, 1024)
        tl.store(out + i, tl.sin(i * step) - tl.cos(i * step))

    out, angles = torch.empty(1024, device=target.device), torch.arange(1024.0).double() * 256
    compiled = kernel[(1,)](out, 256.0)
    torch.testing.assert_close(out.cpu(), (angles.sin() - angles.cos()).float())
    if target.name == "sim:sm_90":
        before, _ = compiled.asm["thread"].split(" = if ")
        assert "umul_high" not in before


@tegula.jit
def apply_to_doubles(x, out, FUNCTION: tl.constexpr):
    i = tl.arange(0, 256)
    tl.store(out + i, FUNCTION(tl.load(x + i)))


@pytest.mark.parametrize("name", ["log", "log2", "exp", "erf", "sqrt"])
def test_special_cases_of_library_functions_need_no_branch(gpu, name):
    x = torch.randn(256, dtype=f64).exp() * 3
    x[:10] = torch.tensor([0, -0.0, -1, math.inf, -math.inf, math.nan, 5e-324, 1e-310, 709.5, -720], dtype=f64)
    out = torch.empty_like(x, device=gpu.device)
    compiled = apply_to_doubles[(1,)](x.to(gpu.device), out, getattr(tl, name))
    torch.testing.assert_close(out.cpu(), getattr(torch, name)(x), rtol=1e-14, atol=1e-322, equal_nan=True)
    assert name != "log" or "bra.uni" not in compiled.asm.get("ptx", "")  # That would jump over the other side.


@tegula.jit
def halves_of_products(x, out):
    i = tl.arange(0, 128)
    a, b = tl.load(x + i).to(tl.uint32), tl.load(x + 128 + i).to(tl.uint32)
    tl.store(out + i, tl.umulhi(a, b) ^ (a * b))
    tl.store(out + 128 + i, tl.umulhi(a, 0xD2511F53) ^ (a * 0xD2511F53))


def test_both_halves_of_a_product_come_from_one_instruction(gpu):
    x = torch.randint(2**32, (2, 128))
    out = torch.empty_like(x, device=gpu.device)
    compiled = halves_of_products[(1,)](x.to(gpu.device), out)
    products = [[a * b for a, b in zip(x[0].tolist(), row, strict=True)] for row in (x[1].tolist(), [0xD2511F53] * 128)]
    assert out.tolist() == [[product >> 32 ^ product % 2**32 for product in row] for row in products]
    assert "mul.hi" not in compiled.asm.get("ptx", "")


@tegula.jit
def running_means(x, out, rows):
    r, c = tl.arange(0, 8), tl.arange(0, 64)
    mean, count = tl.zeros((8, 64), tl.float32), tl.zeros((8, 64), tl.float32)
    for start in range(0, rows, 8):
        inside = (start + r < rows)[:, None]
        value = tl.load(x + (start + r)[:, None] * 64 + c, inside)
        count = tl.where(inside, count + 1, count)
        mean = tl.where(inside, mean + (value - mean) / count, mean)
    tl.store(out + r[:, None] * 64 + c, mean)


def test_a_carried_count_is_kept_once_for_each_row(gpu):
    x, out = torch.randn(20, 64), torch.empty(8, 64, device=gpu.device)
    compiled = running_means[(1,)](x.to(gpu.device), out, 20, num_warps=1)
    torch.testing.assert_close(out.cpu(), torch.stack([x[row::8].mean(0) for row in range(8)]))
    if "thread" in compiled.asm:
        assert count(compiled, "fadd") < 2 * count(compiled, "fdiv")
