"""Small kernels of the kinds that have gone wrong for Triton users.

Expected values come from torch on the CPU in float64 or int64. Inputs are chosen so
that the right answer is exact in any summation order, so every comparison is exact.
A test with `beyond` in its name needs something Triton 3.6 does not promise.
"""

import linecache
import types

import pytest
import torch

import tegula
import tegula.language as tl

UNWRITTEN = -77
DEVICE = "cpu"


@pytest.fixture(autouse=True)
def _on_every_target(device, monkeypatch):
    monkeypatch.setitem(globals(), "DEVICE", device)


def ints(shape, low, high, seed):
    return torch.randint(low, high + 1, shape, generator=torch.Generator().manual_seed(seed))


def dev(values, dtype):
    return values.to(dtype).contiguous().to(DEVICE, copy=True)


def blank(shape, dtype):
    return dev(torch.full(shape, UNWRITTEN), dtype)


def check(got, want, note=""):
    assert want.dtype in (torch.float64, torch.int64)
    torch.testing.assert_close(
        got.cpu().to(want.dtype), want, rtol=0, atol=0, equal_nan=True, msg=lambda text: f"{note}\n{text}"
    )


def load_source(path, text):
    path.write_text(text)
    linecache.clearcache()
    module = types.ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(text, str(path), "exec"), module.__dict__)
    return module


def fixed_timing(call, quantiles=None, **_):
    call()
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


@tegula.jit
def tile(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


@tegula.jit
def shuffle_rows_to_fp8(perm, src, dst, pitch):
    moved = tl.dot(tl.load(perm + tile(16, 16)), tl.load(src + tile(16, 8)))
    tl.store(dst + tl.arange(0, 16)[:, None] * pitch + tl.arange(0, 8)[None, :], moved.to(tl.float8e5))


def test_layout_byte_sized_dot_result_in_one_warp():
    """Layout conversion: one-byte elements change places between a dot and its store."""
    codes = torch.cat([torch.arange(24, 88), torch.arange(152, 216)]).to(torch.uint8)
    src = codes.view(torch.float8_e5m2).double().reshape(16, 8)
    perm = torch.eye(16, dtype=torch.float64)[(torch.arange(16) * 5 + 3) % 16]
    dst = dev(torch.zeros(16, 9), torch.float8_e5m2)
    shuffle_rows_to_fp8[(1,)](dev(perm, torch.float16), dev(src, torch.float16), dst, 9, num_warps=1)
    want = torch.zeros(16, 9, dtype=torch.float64)
    want[:, :8] = perm @ src
    check(dst, want)


@tegula.jit
def row_totals_so_far(src, history, CHUNKS: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.arange(0, ROWS)
    total = tl.zeros([ROWS], tl.float32)
    for chunk in range(CHUNKS):
        tl.store(history + chunk * ROWS + rows, total)
        total += tl.sum(tl.load(src + chunk * ROWS * COLS + tile(ROWS, COLS)), 1)
    tl.store(history + CHUNKS * ROWS + rows, total)


def test_reduce_running_total_read_inside_loop():
    """Reduction: a running total is stale when the loop that builds it also reads it."""
    src = ints((5, 32, 128), -9, 9, 1).double()
    history = blank((6, 32), torch.float32)
    row_totals_so_far[(1,)](dev(src, torch.float32), history, 5, 32, 128)
    check(history, torch.cat([torch.zeros(1, 32, dtype=torch.float64), src.sum(2).cumsum(0)]))


@tegula.jit
def prefix_state_readout(left, right, dst, T: tl.constexpr, D: tl.constexpr, E: tl.constexpr):
    outer = tl.load(left + tile(T, D))[:, :, None] * tl.load(right + tile(T, E))[:, None, :]
    tl.store(dst + tile(T, E), tl.sum(tl.cumsum(outer, 0), 1))


def test_scan_leading_axis_then_reduce_middle_axis():
    """Scan: a prefix sum down axis 0 of a 3-D tile is wrong when a reduction follows."""
    for t, d, e in [(16, 16, 16), (8, 4, 32)]:
        left, right = ints((t, d), -4, 4, 2).double(), ints((t, e), -4, 4, 3).double()
        dst = blank((t, e), torch.float32)
        prefix_state_readout[(1,)](dev(left, torch.float32), dev(right, torch.float32), dst, t, d, e)
        check(dst, (left[:, :, None] * right[:, None, :]).cumsum(0).sum(1), f"shape {t, d, e}")


@tegula.jit
def scores_used_both_ways(p, q, by_row, by_col, balance, T: tl.constexpr, D: tl.constexpr):
    steps = tl.arange(0, T)
    p_tile, q_tile = tl.load(p + tile(T, D)), tl.load(q + tile(T, D))
    scores = tl.where(steps[:, None] >= steps[None, :], tl.dot(p_tile, tl.trans(q_tile)), 0.0)
    tl.store(balance + steps, tl.sum(scores, 1) - tl.sum(scores, 0))
    narrow = scores.to(tl.float16)
    tl.store(by_row + tile(T, D), tl.dot(narrow, q_tile))
    tl.store(by_col + tile(T, D), tl.dot(tl.trans(narrow), p_tile))


def test_chained_dot_result_reused_plain_and_transposed():
    """Chained dots: a dot result that is reduced, reused and transposed gives wrong products."""
    for d in (32, 64):
        p, q = ints((64, d), -2, 2, 4).double(), ints((64, d), -2, 2, 5).double()
        by_row, by_col = blank((64, d), torch.float32), blank((64, d), torch.float32)
        balance = blank((64,), torch.float32)
        scores_used_both_ways[(1,)](dev(p, torch.float16), dev(q, torch.float16), by_row, by_col, balance, 64, d)
        scores = (p @ q.T).tril()
        check(balance, scores.sum(1) - scores.sum(0), f"balance, width {d}")
        check(by_row, scores @ q, f"plain, width {d}")
        check(by_col, scores.T @ p, f"transposed, width {d}")


@tegula.jit
def padded_product(a, b, dst, depth, PITCH: tl.constexpr):
    side, inner = tl.arange(0, 64), tl.arange(0, 32)
    acc = tl.full([64, 64], 3.0, tl.float32)
    for first in range(0, depth, 32):
        k = first + inner
        a_tile = tl.load(a + side[:, None] * PITCH + k[None, :], mask=k[None, :] < depth, other=1.0)
        b_tile = tl.load(b + k[:, None] * 64 + side[None, :], mask=k[:, None] < depth, other=2.0)
        acc = tl.dot(a_tile, b_tile, acc)
    tl.store(dst + tile(64, 64), acc)


def test_pipeline_nonzero_fill_and_short_loops():
    """Pipelining: masked loads with a non-zero fill, in loops shorter than the stage count."""
    a, b = ints((64, 192), -3, 3, 6).double(), ints((192, 64), -3, 3, 7).double()
    for depth in (0, 16, 32, 48, 80, 176):
        dst = blank((64, 64), torch.float32)
        padded_product[(1,)](dev(a, torch.float16), dev(b, torch.float16), dst, depth, 192, num_stages=4)
        check(dst, 3 + a[:, :depth] @ b[:depth] + 2 * (-depth % 32), f"depth {depth}")


@tegula.jit
def append_to_queues(cursors, records, slots, QUEUES: tl.constexpr, WIDTH: tl.constexpr):
    slot = tl.atomic_add(cursors + tl.arange(0, QUEUES), 1)
    tl.store(slots + slot[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :], tl.load(records + tile(QUEUES, WIDTH)))


def test_atomic_old_value_broadcast_across_tile():
    """Atomics: the old value of a small atomic reaches only some of the elements that use it."""
    cursors, records = torch.tensor([3, 6]), ints((2, 128), 1, 999, 8)
    live, slots = dev(cursors, torch.int32), blank((8, 128), torch.int32)
    append_to_queues[(1,)](live, dev(records, torch.int32), slots, 2, 128)
    want = torch.full((8, 128), UNWRITTEN)
    want[cursors] = records
    check(slots, want)
    check(live, cursors + 1)


@tegula.jit
def mirror_through_memory(src, scratch, dst, N: tl.constexpr, BARRIER: tl.constexpr):
    base = tl.program_id(0) * N
    i = tl.arange(0, N)
    tl.store(scratch + base + i, tl.load(src + base + i) * 3)
    if BARRIER:
        tl.debug_barrier()
    tl.store(dst + base + i, tl.load(scratch + base + (N - 1 - i)))


def run_mirror(barrier):
    src = ints((16, 2048), 1, 999, 9)
    scratch, dst = blank((16, 2048), torch.int32), blank((16, 2048), torch.int32)
    mirror_through_memory[(16,)](dev(src, torch.int32), scratch, dst, 2048, barrier, num_warps=8)
    check(dst, (src * 3).flip(1))


def test_store_then_load_with_barrier():
    """Store then load: after a barrier a program must see everything it stored."""
    run_mirror(True)


def test_beyond_store_then_load_in_program_order():
    """Store then load: a program must see its own stores with no barrier written out."""
    run_mirror(False)


@tegula.jit
def signed_buckets(table, quotient, by_quotient, by_remainder, N: tl.constexpr):
    i = tl.arange(0, N)
    centred = i - N // 2
    tl.store(quotient + i, centred // 8)
    tl.store(by_quotient + i, tl.load(table + 64 + centred // 8))
    tl.store(by_remainder + i, tl.load(table + 64 + centred % 8))


def test_integer_division_of_consecutive_negatives():
    """Integers: // and % round toward zero, also on a consecutive run of negative values."""
    table, centred = torch.arange(128) * 7 + 1, torch.arange(1024) - 512
    outs = [blank((1024,), torch.int32) for _ in range(3)]
    signed_buckets[(1,)](dev(table, torch.int32), *outs, 1024)
    quotient = torch.div(centred, 8, rounding_mode="trunc")
    check(outs[0], quotient, "quotient")
    check(outs[1], table[64 + quotient], "indexed by quotient")
    check(outs[2], table[64 + torch.fmod(centred, 8)], "indexed by remainder")


@tegula.jit
def decode_bytes(codes, palette, dst, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(dst + i, tl.load(palette + tl.load(codes + i)))


def test_cast_unsigned_byte_as_pointer_offset():
    """Casts: a uint8 offset above 127 must not be sign-extended when added to a pointer."""
    codes, storage = (torch.arange(256) * 37 + 11) % 256, torch.arange(512) * 3
    dst = blank((256,), torch.int32)
    decode_bytes[(1,)](dev(codes, torch.uint8), dev(storage, torch.int32)[256:], dst, 256)
    check(dst, storage[256:][codes])


@tegula.jit
def multiply(a, b, dst, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(dst + i, tl.load(a + i) * tl.load(b + i))


def test_narrow_float_bf16_product_rounds_to_nearest_even():
    """bf16/fp8: a bfloat16 product must be rounded to nearest even, not truncated."""
    a, b = ints((1024,), 128, 255, 10).double() / 64, ints((1024,), -255, 255, 11).double() / 16
    dst = blank((1024,), torch.bfloat16)
    multiply[(1,)](dev(a, torch.bfloat16), dev(b, torch.bfloat16), dst, 1024)
    check(dst, (a * b).to(torch.bfloat16).double())


@tegula.jit
def extremes(a, b, dst, N: tl.constexpr):
    i = tl.arange(0, N)
    x, y = tl.load(a + i), tl.load(b + i)
    tl.store(dst + i, tl.maximum(x, y, propagate_nan=tl.PropagateNan.ALL))
    tl.store(dst + N + i, tl.minimum(x, y, propagate_nan=tl.PropagateNan.ALL))
    tl.store(dst + 2 * N + i, tl.maximum(x, y))
    tl.store(dst + 3 * N + i, tl.minimum(x, y))


def test_special_values_nan_on_either_side_of_maximum():
    """NaN and special values: maximum and minimum must treat a NaN alike in either operand."""
    values = torch.tensor([float("nan"), float("-inf"), 2.5, float("inf")], dtype=torch.float64)
    a, b = values.repeat_interleave(4), values.repeat(4)
    dst = blank((4, 16), torch.float32)
    extremes[(1,)](dev(a, torch.float32), dev(b, torch.float32), dst, 16)
    check(dst[:2], torch.stack([torch.maximum(a, b), torch.minimum(a, b)]), "NaN propagated")
    check(dst[2:], torch.stack([torch.fmax(a, b), torch.fmin(a, b)]), "NaN skipped by default")


@tegula.jit
def fold_rows(src, dst, first, last, stride, N: tl.constexpr):
    i = tl.arange(0, N)
    acc = tl.zeros([N], tl.int32)
    for row in range(first, last, stride):
        acc = acc * 2 + tl.load(src + row * N + i)
    tl.store(dst + i, acc)


def test_loop_negative_step_known_only_at_run_time():
    """Loop bounds: a range whose step is a negative argument must count downward."""
    src = ints((12, 32), 1, 9, 12)
    for bounds in [(2, 11, 3), (11, 2, -3), (9, -1, -1)]:
        dst = blank((32,), torch.int32)
        fold_rows[(1,)](dev(src, torch.int32), dst, *bounds, 32)
        want = torch.zeros(32, dtype=torch.int64)
        for row in range(*bounds):
            want = want * 2 + src[row]
        check(dst, want, f"range{bounds}")


@tegula.jit
def take_every(src, dst, stride, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(dst + i, tl.load(src + i * stride.to(tl.int64)))


def test_specialisation_method_call_on_argument_equal_to_one():
    """Argument specialisation: an integer argument keeps its methods when its value is 1."""
    src = ints((512,), 0, 999, 13)
    for stride in (3, 16, 1):
        dst = blank((32,), torch.int32)
        take_every[(1,)](dev(src, torch.int32), dst, stride, 32)
        check(dst, src[::stride][:32], f"stride {stride}")


GLOBAL_SOURCE = """
import tegula
import tegula.language as tl

GAIN = tl.constexpr({gain})

@tegula.jit
def amplify(x):
    return x * GAIN

@tegula.jit
def kernel(src, dst):
    i = tl.arange(0, 32)
    tl.store(dst + i, amplify(tl.load(src + i)))
"""


def test_cache_global_constant_edited_between_loads(tmp_path):
    """Stale cache: editing a global constant that a callee reads must give a new kernel."""
    src = ints((32,), 1, 99, 14)
    for gain in (3, 5, 3):
        module = load_source(tmp_path / "edited.py", GLOBAL_SOURCE.format(gain=gain))
        dst = blank((32,), torch.int32)
        module.kernel[(1,)](dev(src, torch.int32), dst)
        check(dst, src * gain, f"gain {gain}")


@tegula.jit
def descend(weights, grads, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(weights + i, tl.load(weights + i, mask=i < n) - tl.load(grads + i, mask=i < n), mask=i < n)


def run_tuned_descent(**options):
    configs = [tegula.Config({"BLOCK": 128}), tegula.Config({"BLOCK": 256})]
    tuned = tegula.autotune(configs, key=["n"], do_bench=fixed_timing, **options)(descend)
    weights, grads = ints((300,), -99, 99, 15), ints((300,), 1, 9, 16)
    live = dev(weights, torch.int32)
    for launches in (1, 2):
        tuned[lambda meta: (tegula.cdiv(300, meta["BLOCK"]),)](live, dev(grads, torch.int32), 300)
        check(live, weights - launches * grads, f"after launch {launches}")


def test_autotune_in_place_update_with_restore_value():
    """Autotuning: with restore_value, trial runs must leave no trace in an in-place buffer."""
    run_tuned_descent(restore_value=["weights"])


def test_beyond_autotune_in_place_update_undeclared():
    """Autotuning: trial runs must leave no trace even when the in-place buffer is not declared."""
    run_tuned_descent()


@tegula.jit
def scale_scores_by_prefix(feats, weights, dst, T: tl.constexpr):
    f = tl.load(feats + tile(T, 16))
    prefix = tl.cumsum(tl.load(weights + tile(T, 1)), 0)
    tl.store(dst + tile(T, T), tl.dot(f, tl.trans(f)) * prefix)


def test_crash_column_scan_multiplied_into_dot():
    """Compiler crash: the prefix sum of a one-column tile is multiplied into a dot result."""
    for t in (32, 64):
        feats, weights = ints((t, 16), -3, 3, 17).double(), ints((t, 1), -3, 3, 18).double()
        dst = blank((t, t), torch.float32)
        scale_scores_by_prefix[(1,)](dev(feats, torch.float32), dev(weights, torch.float32), dst, t)
        check(dst, feats @ feats.T * weights.cumsum(0), f"length {t}")


@tegula.jit
def subtract_row_peak(src, dst, ROWS: tl.constexpr, COLS: tl.constexpr):
    x = tl.load(src + tile(ROWS, COLS))
    tl.store(dst + tile(ROWS, COLS), x - tl.max(x, 1)[:, None])


def test_beyond_tile_sides_not_powers_of_two():
    """Language limit: a 6 x 80 tile, with no padding leaking into a reduction or a store."""
    src = ints((6, 80), -999, -1, 19)
    dst = blank((1024,), torch.int32)
    subtract_row_peak[(1,)](dev(src, torch.int32), dst, 6, 80)
    want = torch.full((1024,), UNWRITTEN)
    want[:480] = (src - src.amax(1, keepdim=True)).flatten()
    check(dst, want)


@tegula.jit
def sum_listed_rows(listing, src, dst, LENGTH: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    acc = tl.zeros([N], tl.int32)
    for place in range(LENGTH):
        row = tl.load(listing + tl.program_id(0) * LENGTH + place)
        if row == -1:
            continue
        if row == -2:
            break
        acc += tl.load(src + row * N + i)
    tl.store(dst + tl.program_id(0) * N + i, acc)


def test_beyond_break_and_continue():
    """Language limit: break and continue on conditions read from memory."""
    listing = torch.tensor([[4, -1, 2, -2, 5], [-2, 1, 1, 1, 1], [0, 1, -1, 3, 5]])
    src, dst = ints((6, 64), 1, 99, 20), blank((3, 64), torch.int32)
    sum_listed_rows[(3,)](dev(listing, torch.int32), dev(src, torch.int32), dst, 5, 64)
    check(dst, torch.stack([src[[4, 2]].sum(0), src[:0].sum(0), src[[0, 1, 3, 5]].sum(0)]))


@tegula.jit
def pick_from_tile(src, picked_row, picked_col, row):
    x = tl.load(src + tile(16, 32)) * 2
    tl.store(picked_row + tl.arange(0, 32), x[row, :])
    tl.store(picked_col + tl.arange(0, 16), x[:, 5])


def test_beyond_index_row_and_column_of_tile():
    """Language limit: index a tile by a run-time row and by a constant column."""
    src = ints((16, 32), 0, 999, 21)
    row, col = blank((32,), torch.int32), blank((16,), torch.int32)
    pick_from_tile[(1,)](dev(src, torch.int32), row, col, 11)
    check(row, src[11] * 2)
    check(col, src[:, 5] * 2)


@tegula.jit
def low_rank_product(a, b, dst, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    tl.store(dst + tile(M, N), tl.dot(tl.load(a + tile(M, K)), tl.load(b + tile(K, N))))


def test_beyond_dot_with_inner_size_four():
    """Language limit: a float16 dot whose inner dimension is below 16."""
    a, b = ints((32, 4), -9, 9, 22).double(), ints((4, 32), -9, 9, 23).double()
    dst = blank((32, 32), torch.float32)
    low_rank_product[(1,)](dev(a, torch.float16), dev(b, torch.float16), dst, 32, 32, 4)
    check(dst, a @ b)
