"""Work that the CPU back end keeps in registers: accumulators, totals, tables of weights and skipped sides."""

import re
from math import inf, nan

import pytest
import torch

import tegula
import tegula.language as tl


def same_bits(found, expected):
    return torch.equal(found.view(torch.uint8), expected.contiguous().view(torch.uint8))


@tegula.jit
def accumulate(x, out, rows, width, ROWS: tl.constexpr, STEP: tl.constexpr, FORM: tl.constexpr):
    r, c = tl.arange(0, ROWS)[:, None], tl.arange(0, STEP)[None, :]
    total, best = tl.zeros((ROWS, STEP), x.dtype.element_ty), tl.full((ROWS, STEP), -9, x.dtype.element_ty)
    start = 0
    while start < width:
        inside = (r < rows) & (start + c < width) & (start != STEP)
        tile = tl.load(x + r * width + start + c, inside, 0)
        if FORM == "apart":
            total, best = total + tile, tl.where(inside, tl.maximum(best, tile), best)
        elif FORM == "one-reads-the-other":
            total, best = total + tile, tl.maximum(best, total)
        else:
            total, best = best + tile, total
        start += STEP
    tl.store(out + r * STEP + c, total)
    tl.store(out + (ROWS + r) * STEP + c, best)


@pytest.mark.parametrize("form", ["apart", "one-reads-the-other", "swapping"])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 64), torch.float32), ((4, 8), torch.int64), ((2, 32), torch.float16), ((16, 16), torch.int8)],
    ids=str,
)
def test_accumulators_follow_plain_and_ragged_iterations(shape, dtype, form):
    height, step = shape
    for rows, width in [(height, 5 * step), (height, 3 * step + 3), (height // 2, 2 * step), (height, 0)]:
        x, out = torch.randint(-4, 5, (rows, width)).to(dtype), torch.empty(2, *shape, dtype=dtype)
        accumulate[(1,)](x, out, rows, width, *shape, form)
        total, best = torch.zeros(shape, dtype=dtype), torch.full(shape, -9, dtype=dtype)
        for start in range(0, width, step):
            tile, inside = torch.zeros_like(total), torch.zeros(shape, dtype=torch.bool)
            part = x[:, start : start + step]
            tile[:rows, : part.shape[1]], inside[:rows, : part.shape[1]] = part * (start != step), start != step
            if form == "apart":
                total, best = total + tile, torch.where(inside, best.maximum(tile), best)
            else:
                total, best = (best + tile, total) if form == "swapping" else (total + tile, best.maximum(total))
        assert torch.equal(out, torch.stack([total, best]))


@tegula.jit
def faded(x, out, count):
    i = tl.arange(0, 16)
    total = tl.zeros((16,), tl.float32)
    for row in range(count):
        total = total * 0.5 + tl.load(x + row * 16 + i)
    tl.store(out + i, total)


def test_a_small_accumulator_is_carried_as_a_vector(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path))
    out = torch.empty(16)
    faded[(1,)](torch.ones(3000, 16), out, 3000)
    assert out.tolist() == [2] * 16
    [listing] = tmp_path.rglob("*.ll")
    carried = re.findall(r"(%\S+) = phi <\d+ x float>", listing.read_text())
    assert any(re.search(rf"(fma\S*\(|fmul )<\d+ x float> {name},", listing.read_text()) for name in carried)


@tegula.jit
def fold(x, out, live, width, FOLD: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    r, c = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)[None, :]
    tl.store(out + r, FOLD(tl.load(x + r[:, None] * WIDTH + c, (r[:, None] < live) & (c < width), 3), 1), r < live)


@pytest.mark.parametrize(("block", "width"), [(64, 64), (256, 150), (512, 512), (72, 70)])
@pytest.mark.parametrize("rows", [4, 24, 32])
def test_a_rows_sum_does_not_depend_on_the_rows_beside_it(rows, block, width):
    x, alone, together = torch.randn(43, block), torch.empty(43), torch.empty(43)
    fold[(43,)](x, alone, 43, width, tl.sum, 1, block)
    fold[(tegula.cdiv(43, rows),)](x, together, 43, width, tl.sum, rows, block)
    torch.testing.assert_close(alone, x[:, :width].sum(1) + 3 * (block - width), rtol=1e-5, atol=1e-4)
    assert same_bits(together, alone)


@pytest.mark.parametrize("name", ["argmax", "max", "min"])
@pytest.mark.parametrize("dtype", [torch.int8, torch.int64, torch.float32], ids=str)
def test_extremes_of_many_rows(dtype, name):
    x = torch.randint(-128, 128, (40, 64)).to(dtype)
    x[0], x[1] = -128, 127
    out = torch.empty(40, dtype=torch.int64 if name == "argmax" else dtype)
    fold[(3,)](x, out, 40, 64, getattr(tl, name), 16, 64)
    assert torch.equal(out, {"argmax": x.argmax, "max": x.amax, "min": x.amin}[name](1))


@tegula.jit
def fold_both_ways(x, out, FOLD: tl.constexpr):
    i = tl.arange(0, 64)
    tile = tl.load(x + i[:, None] * 64 + i[None, :])
    tl.store(out + i, FOLD(tile, 1))
    tl.store(out + 64 + i, FOLD(tile, 0))


@pytest.mark.parametrize("name", ["sum", "max", "min"])
@pytest.mark.parametrize("value", [-0.0, 0.0, inf, -inf, nan])
def test_where_a_fold_starts_leaves_no_trace(value, name):
    out = torch.empty(128)
    fold_both_ways[(1,)](torch.full((64, 64), value), out, getattr(tl, name))
    assert {str(found) for found in out.tolist()} == {str(value)}


@tegula.jit
def nibble_weights(x, packed, y, unpacked, live, zero, step, IS_ALONG_K: tl.constexpr):
    m, k, n = tl.arange(0, 16)[:, None], tl.arange(0, 64), tl.arange(0, 32)[None, :]
    at = k[:, None] // 2 + n * 32 if IS_ALONG_K else k[:, None] // 2 * 32 + n
    nibbles = tl.load(packed + at) >> k[:, None] % 2 * 4 & 15
    weights = ((nibbles - zero).to(tl.float32) * step).to(x.dtype.element_ty)
    if unpacked is None:
        tl.store(y + m * 32 + n, tl.dot(tl.load(x + m * 64 + k[None, :], m < live), weights), m < live)
    else:
        tl.store(unpacked + k[:, None] * 32 + n, weights)


@pytest.mark.parametrize("is_along_k", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_weights_of_four_bits_in_every_way_of_decoding(dtype, is_along_k):
    nibbles, x = torch.randint(16, (64, 32), dtype=torch.uint8), torch.randint(-3, 4, (16, 64)).to(dtype)
    packed = nibbles[::2] | nibbles[1::2] << 4
    packed = packed.T.contiguous() if is_along_k else packed
    weights, unpacked = ((nibbles.float() - 5) * 64.25).to(dtype), torch.empty(64, 32, dtype=dtype)
    nibble_weights[(1,)](x, packed, None, unpacked, 16, 5, 64.25, is_along_k)
    assert torch.equal(unpacked, weights)
    for live in (1, 2, 5, 16):
        y = torch.empty(live, 32)
        nibble_weights[(1,)](x, packed, y, None, live, 5, 64.25, is_along_k)
        assert torch.equal(y, x[:live].float() @ weights.float())


@tegula.jit
def sometimes_stirred(x, out, n, IS_FIRST_SIDE: tl.constexpr):
    i = tl.arange(0, 256)
    value = tl.load(x + i, i < n)
    stirred = value
    for step in tl.static_range(1, 17):
        stirred = (stirred ^ step) * 3 + value
    is_negative, twice = value < 0, stirred * 2
    if IS_FIRST_SIDE:
        first, second = tl.where(is_negative, stirred, value), tl.where(is_negative, twice, 7)
    else:
        first, second = tl.where(~is_negative, value, stirred), tl.where(~is_negative, 7, twice)
    tl.store(out + i, first, i < n)
    tl.store(out + 256 + i, second, i < n)


@pytest.mark.parametrize("is_first_side", [False, True])
@pytest.mark.parametrize("negative", [[], [0], [31, 100, 249], list(range(250))], ids=["none", "one", "some", "all"])
def test_a_costly_side_is_computed_for_any_lane_that_takes_it(negative, is_first_side):
    x, out = torch.randint(1, 1000, (250,), dtype=torch.int32), torch.zeros(2, 256, dtype=torch.int32)
    x[negative] *= -1
    sometimes_stirred[(1,)](x, out, 250, is_first_side)
    stirred = x
    for step in range(1, 17):
        stirred = (stirred ^ step) * 3 + x
    assert torch.equal(out[:, :250], torch.stack([torch.where(x < 0, stirred, x), torch.where(x < 0, stirred * 2, 7)]))


@tegula.jit
def zipped(x, y, out, N: tl.constexpr):
    i = tl.arange(0, N)
    pairs = tl.join(tl.load(x + i), tl.load(y + i))
    tl.store(out + 2 * i[:, None] + tl.arange(0, 2)[None, :], pairs)


@pytest.mark.parametrize("n", [1, 3, 16, 50])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.int64], ids=str)
def test_joined_tiles_alternate(dtype, n):
    (x, y), out = torch.randint(3, (2, n)).to(dtype), torch.empty(n, 2, dtype=dtype)
    zipped[(1,)](x, y, out, n)
    assert torch.equal(out, torch.stack([x, y], 1))
