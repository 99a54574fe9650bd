"""How tiles are dealt to threads: which lanes load what, and what passes between threads, by which way."""

import re

import pytest
import torch
from common import as_options_ask, at_any_scale, small_integers

import tegula
import tegula.language as tl

pytestmark = as_options_ask


def count(compiled, target, op):
    """How often a thread's code has an op; None where it is not known."""
    return len(re.findall(rf"\b{op}\b", compiled.asm["thread"])) if target.name == "sim:sm_90" else None


@pytest.mark.parametrize(("rows", "columns", "axis"), [(32, 256, 1), (64, 128, 0), (8, 2048, 1), (128, 8, 0)])
def test_threads_share_out_the_results_of_a_reduction(target, rows, columns, axis):
    @tegula.jit
    def kernel(x, sums, places, R: tl.constexpr, C: tl.constexpr, AXIS: tl.constexpr):
        tile = tl.load(x + tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :])
        i = tl.arange(0, R if AXIS else C)
        tl.store(sums + i, tl.sum(tile.to(tl.float32), AXIS))
        tl.store(places + i, tl.argmax(tile, AXIS))

    x = small_integers(rows, columns, device=target.device)
    sums = torch.empty(x.shape[1 - axis], device=target.device)
    places = torch.empty_like(sums, dtype=torch.int32)
    compiled = kernel[(1,)](x, sums, places, rows, columns, axis)
    assert torch.equal(sums, x.float().sum(axis))
    assert torch.equal(places.cpu().long(), x.cpu().argmax(axis))
    assert count(compiled, target, "store_global") in (None, 2)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.int64], ids=str)
def test_shared_out_results_return_to_their_rows(target, dtype):
    @tegula.jit
    def kernel(x, out):
        at = tl.arange(0, 32)[:, None] * 512 + tl.arange(0, 512)[None, :]
        tile = tl.load(x + at)
        tl.store(out + at, tile - tl.sum(tile, 1).to(tile.dtype)[:, None])

    x = torch.randint(-1, 2, (32, 512), device=target.device).to(dtype)
    out = torch.empty_like(x)
    kernel[(1,)](x, out)
    assert torch.equal(out, x - x.sum(1, keepdim=True).to(dtype))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize(("rows", "columns"), [(4, 8), (16, 8), (8, 32)])
def test_a_small_tile_turns_within_a_warp(target, dtype, rows, columns):
    @tegula.jit
    def kernel(x, out, R: tl.constexpr, C: tl.constexpr):
        r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
        tl.store(out + c * R + r, tl.cumsum(tl.load(x + r * C + c), 1).to(out.dtype.element_ty))

    x = small_integers(rows, columns, device=target.device, dtype=dtype)
    out = torch.empty(columns, rows, device=target.device, dtype=dtype)
    kernel[(1,)](x, out, rows, columns, num_warps=1)
    assert torch.equal(out, x.cumsum(1).to(dtype).T)


def test_a_vector_that_two_layouts_need_is_loaded_twice(target):
    @tegula.jit
    def kernel(q, k, scales):
        c = tl.arange(0, 64)[None, :]
        scale = tl.load(scales + tl.arange(0, 64))[None, :]
        tl.store(scales + tl.arange(0, 64), 0)
        for_q, for_k = q + tl.arange(0, 32)[:, None] * 64 + c, k + tl.arange(0, 8)[:, None] * 64 + c
        tl.store(for_q, tl.load(for_q) * scale)
        tl.store(for_k, tl.load(for_k) * scale)

    q, k, scales = (small_integers(n, 64, device=target.device) for n in (32, 8, 1))
    wanted = q * scales, k * scales
    compiled = kernel[(1,)](q, k, scales)
    assert torch.equal(q, wanted[0])
    assert torch.equal(k, wanted[1])
    assert not count(compiled, target, "store_shared")


def lanes_of_last_load(dump):
    text = next(dump.glob("*/*assign-layouts.ir")).read_text()
    number = re.findall(r"\]#(\d+) = load", text)[-1]
    return [int(basis) for basis in re.search(rf"layout #{number} .*lanes=\[(.*?)\]", text)[1].split(",")]


@pytest.mark.parametrize(
    ("form", "lanes"),
    [("strided", [64, 128, 256, 512, 1024]), ("paged", [64, 128, 256, 8, 16]), ("gathered", [1, 2, 4, 8, 16])],
)
def test_lanes_take_the_nearest_addresses(target, form, lanes, tmp_path, monkeypatch):
    @tegula.jit
    def kernel(x, picks, out, stride, FORM: tl.constexpr):
        r, c = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
        if FORM == "strided":
            at = (c * stride + r) * 3
        elif FORM == "paged":
            at = c // 8 * stride + r * 8 + c % 8
        else:
            at = r * stride + tl.load(picks + c)
        tl.store(out, tl.sum(tl.load(x + at).to(tl.float32)))

    monkeypatch.setenv("TEGULA_DUMP", str(tmp_path))
    x, out = small_integers(64 * 256 * 3, device=target.device), torch.empty(1, device=target.device)
    picks = torch.randint(0, 256, (64,), dtype=torch.int32)
    kernel[(1,)](x, picks.to(target.device), out, 256, form)
    r, c = torch.arange(32)[:, None], torch.arange(64)
    at = {"strided": (c * 256 + r) * 3, "paged": c // 8 * 256 + r * 8 + c % 8, "gathered": r * 256 + picks}[form]
    assert out.item() == x.cpu()[at].float().sum().item()
    if target.name == "sim:sm_90":
        assert sorted(lanes_of_last_load(tmp_path)) == sorted(lanes)


@pytest.mark.parametrize(("parts", "stride"), [(2, 2), (4, 4), (2, 4), (3, 3)])
@pytest.mark.parametrize("length", [992, 1001])
@pytest.mark.parametrize("in_place", [False, True])
def test_interleaved_accesses_are_joined(target, parts, stride, length, in_place):
    @tegula.jit
    def kernel(x, out, length, PARTS: tl.constexpr, STRIDE: tl.constexpr):
        r, c = tl.arange(0, 4)[:, None] * 1024, STRIDE * tl.arange(0, 256)[None, :]
        loaded = ()
        for part in tl.static_range(PARTS - 1, -1, -1):
            loaded += (tl.load(x + r + (c + part), c + part < length, 7),)
        for part in tl.static_range(PARTS):
            tl.store(out + r + c + part, loaded[part] + part, c + part < length)

    x = small_integers(4, 1024, device=target.device)
    out = x if in_place else torch.zeros_like(x)
    seen, wanted = x.masked_fill(torch.arange(1024, device=x.device) >= length, 7), out.clone()
    for part in range(parts):
        wanted[:, part : 256 * stride : stride] = seen[:, parts - 1 - part : 256 * stride : stride] + part
    wanted[:, length:] = out[:, length:]
    compiled = kernel[(1,)](x, out, length, parts, stride)
    assert torch.equal(out, wanted)
    if parts == stride != 3 and length == 992:
        assert count(compiled, target, "load_global") in (None, parts)
        assert count(compiled, target, "store_global") in (None, parts)


def test_interleaved_accesses_keep_their_order(device):
    @tegula.jit
    def kernel(x, same, out):
        i = 2 * tl.arange(0, 512)
        even = tl.load(x + i)
        tl.store(same + i + 1, 5)
        odd = tl.load(x + i + 1)
        tl.store(out + i, even)
        tl.store(out + 2 * (511 - tl.arange(0, 512)), 9)
        tl.store(out + i + 1, odd)

    x, out = small_integers(1024, device=device), torch.empty(1024, device=device).half()
    kernel[(1,)](x, x, out)
    assert out.tolist() == [9, 5] * 512


@pytest.mark.parametrize(("start", "pitch"), [(16, 256), (3, 256), (8, 250)])
def test_loaded_offsets_are_tested_for_alignment(target, start, pitch):
    @tegula.jit
    def kernel(x, table, total):
        start, pitch = tl.load(table), tl.load(table + 1)
        c = start + tl.arange(0, 128)
        found = 0.0
        if start > 0:
            at = x + tl.arange(0, 16)[:, None] * pitch + c[None, :]
            tile = tl.load(at, c[None, :] < 101, 0)
            tl.store(at, tile + 1, c[None, :] < 101)
            found = tl.sum(tile.to(tl.float32))
        tl.store(total, found + tl.sum(c))

    x, total = small_integers(16, pitch, device=target.device), torch.empty(1, device=target.device)
    wanted, columns = x.clone(), sum(range(start, start + 128))
    wanted[:, start:101] += 1
    before = x[:, start:101].float().sum().item()
    compiled = kernel[(1,)](x, torch.tensor([start, pitch], device=target.device).int(), total)
    assert torch.equal(x, wanted)
    assert total.item() == before + columns
    if target.name == "sim:sm_90":
        assert re.search(r"(%\d+: i32, ){3}%\d+: i32 = load_global", compiled.asm["thread"])


@pytest.mark.parametrize(("start", "end"), [(0, 3001), (2048, 2**31 - 1), (-(2**31), 5), (4096, -(2**31)), (0, 0)])
def test_a_store_with_many_masks(device, start, end):
    @tegula.jit
    def kernel(x, out, block, end):
        i = tl.arange(0, 2048)
        inside = block * 2048 + i < end
        tl.store(out + 3 * i, tl.load(x + 3 * i, inside) + 1, inside)

    x, out = small_integers(2048, 3, device=device), torch.zeros(2048, 3, device=device).half()
    kernel[(1,)](x, out, start // 2048, end)
    inside = min(max(end - start, 0), 2048)
    assert torch.equal(out[:inside, 0], x[:inside, 0] + 1)
    assert not out[inside:].any()


def test_lanes_share_out_long_divisions(target):
    @tegula.jit
    def kernel(x, out, rows):
        r, c = tl.arange(0, 32), tl.arange(0, 64)[None, :]
        wrapped = (r.to(tl.int64) + 2**33) % rows
        tl.store(out + r[:, None] * 128 + 2 * c, tl.load(x + wrapped[:, None] * 128 + 2 * c))

    x, out = small_integers(7, 128, device=target.device), torch.zeros(32, 128, device=target.device).half()
    compiled = kernel[(1,)](x, out, 7)
    assert torch.equal(out[:, ::2], x[(torch.arange(32) + 2**33) % 7, ::2])
    assert count(compiled, target, "[su]rem") in (None, 2)  # One for small operands, and one for the rest.


@at_any_scale
@pytest.mark.parametrize("start", [0, 3])
def test_operands_from_a_table_are_tested_for_alignment(target, start):
    @tegula.jit
    def kernel(a, table, out, depth):
        i, k = tl.arange(0, 64), tl.arange(0, 32)
        b = tl.load(table).to(tl.pointer_type(tl.float16))
        total = tl.zeros((64, 64), tl.float32)
        for first in range(0, depth, 32):
            left = tl.load(a + i[:, None] * depth + first + k[None, :])
            total += tl.dot(left, tl.load(b + i[None, :] * depth + first + k[:, None]))
        tl.store(out + i[:, None] * 64 + i[None, :], total)

    a, storage = small_integers(64, 128, device=target.device), small_integers(64 * 128 + 3, device=target.device)
    b, out = storage[start : start + 64 * 128].view(64, 128), torch.empty(64, 64, device=target.device)
    kernel[(1,)](a, torch.tensor([b.data_ptr()], device=target.device), out, 128)
    assert torch.equal(out, a.float() @ b.float().T)


@pytest.mark.parametrize("keeps_state", [False, True])
def test_vectors_are_loaded_as_the_state_that_they_update_lies(target, keeps_state):
    @tegula.jit
    def kernel(k, v, sums, last, steps, KEEPS_STATE: tl.constexpr):
        i = tl.arange(0, 64)
        state = tl.zeros((64, 64), tl.float32)
        for step in range(steps):
            state += tl.load(k + step * 64 + i)[:, None] * tl.load(v + step * 64 + i)[None, :]
            tl.store(sums + step * 64 + i, tl.sum(state, 1))
        if KEEPS_STATE:
            tl.store(last + i[:, None] * 64 + i[None, :], state)

    k, v = (small_integers(5, 64, device=target.device) for _ in range(2))
    sums, last = torch.empty(5, 64, device=target.device), torch.empty(64, 64, device=target.device)
    compiled = kernel[(1,)](k, v, sums, last, 5, keeps_state)
    states = (k.float()[:, :, None] * v.float()[:, None, :]).cumsum(0)
    assert torch.equal(sums, states.sum(2))
    assert not keeps_state or torch.equal(last, states[-1])
    assert not count(compiled, target, "store_shared")


def test_a_gathers_offsets_are_computed_by_rows_and_columns(target):
    @tegula.jit
    def kernel(x, out, pitch, step):
        r, c = tl.arange(0, 64)[:, None], tl.arange(0, 128)[None, :]
        tl.store(out + r * 128 + c, tl.load(x + ((r * pitch + c) * step + r % 2) * step + r % 3))

    x = small_integers(64 * 130 * 9, device=target.device)
    out = torch.empty(64, 128, device=target.device).half()
    compiled = kernel[(1,)](x, out, 130, 3)
    r, c = torch.arange(64)[:, None], torch.arange(128)
    assert torch.equal(out.cpu(), x.cpu()[((r * 130 + c) * 3 + r % 2) * 3 + r % 3])
    assert (count(compiled, target, "mul") or 0) < 128


@pytest.mark.parametrize(("narrow", "wide"), [(torch.int8, torch.float32), (torch.float16, torch.float64)], ids=str)
def test_each_store_of_widened_data_fills_its_sectors(hopper, narrow, wide):
    @tegula.jit
    def kernel(x, out):
        tl.store(out + tl.arange(0, 4096), tl.load(x + tl.arange(0, 4096)))

    x, out = small_integers(4096, dtype=narrow), torch.empty(4096, dtype=wide)
    ptx = kernel[(1,)](x, out).asm["ptx"]
    assert torch.equal(out, x.to(wide))
    assert ptx.count("ld.global") == ptx.count("st.global") == out.nbytes // (128 * 16)


def test_sums_of_wide_columns_stay_in_their_threads(target):
    @tegula.jit
    def kernel(x, sums):
        tile = tl.load(x + tl.arange(0, 32)[:, None] * 1024 + tl.arange(0, 1024)[None, :])
        tl.store(sums + tl.arange(0, 1024), tl.sum(tile, 0))

    x = small_integers(32, 1024, device=target.device, dtype=torch.float32)
    sums = torch.empty_like(x[0])
    compiled = kernel[(1,)](x, sums)
    assert torch.equal(sums, x.sum(0))
    assert count(compiled, target, "store_shared") in (None, 0)


@pytest.mark.parametrize(("tables", "width"), [(1, 16), (4, 8)])
def test_halves_move_in_shorter_vectors_only_beside_many_tables(hopper, tables, width):
    @tegula.jit
    def kernel(x, table, TABLES: tl.constexpr):
        i = tl.arange(0, 1024)
        value = tl.load(x + tl.program_id(0) * 1024 + i).to(tl.float32)
        for t in tl.static_range(TABLES):
            value += tl.load(table + t * 1024 + i)
        tl.store(x + tl.program_id(0) * 1024 + i, value)

    x = torch.zeros(2, 1024, dtype=torch.float16)
    compiled = kernel[(2,)](x, torch.ones(tables, 1024), tables)
    assert (x == tables).all() and f"load f16[1024] from x: {width} bytes at a time" in compiled.explain()
