"""Merged and split programs give the bits of the kernel as it is written, and the cost model takes the clear cases."""

import pytest
import torch
from common import cases, small_integers

import tegula
import tegula.language as tl

f16, f32, i32 = torch.float16, torch.float32, torch.int32


def retiling_of(compiled):
    return "merge=" + compiled.asm["plan"].partition("merge=")[2]


@pytest.fixture
def retiled(gpu, force_plan, monkeypatch):
    """Runs a launch as it is written and under a re-tiling, on the same arrays, which must end alike."""
    monkeypatch.setenv("TEGULA_ASSEMBLE", "0")  # The assembler may rightly complain of a bad plan.

    def run(launch, *arrays, merge="1", split="1", is_possible=True):
        results = []
        for plan in ("plain", f"merge={merge},split={split},plain"):
            force_plan(plan)
            results.append([array.to(gpu.device, copy=True) for array in arrays])
            compiled = launch(*results[-1])
        # Joined to 64 rows, a dot would move into tensor memory, and might round otherwise.
        if not (gpu.name == "sim:sm_100" and merge != "1" and " = dot" in compiled.asm["tile"]):
            assert retiling_of(compiled) == (f"merge={merge},split={split}" if is_possible else "merge=1,split=1")
        for written, got in zip(*results, strict=True):
            assert torch.equal(written.view(torch.uint8), got.view(torch.uint8))
        return [array.cpu() for array in results[1]]

    return run


@tegula.jit
def normalise(x, weights, out, scales, n, BLOCK: tl.constexpr):
    row = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    c = tl.arange(0, BLOCK)
    values = tl.load(x + row * n + c, c < n, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / n)
    tl.store(scales + row, scale)
    tl.store(out + row * n + c, values * scale * tl.load(weights + c, c < n), c < n)


@cases("grid merge", ((13, 1), "4"), ((1, 1), "8"), ((6, 3), "4x2"), ((16, 2), "16"))
def test_rows_are_stacked_and_the_last_block_is_short(retiled, grid, merge):
    x, weights = torch.randn(grid[0] * grid[1], 100), torch.randn(100)
    arrays = x, weights, torch.zeros_like(x), torch.zeros(len(x))
    _, _, out, _ = retiled(lambda *arrays: normalise[grid](*arrays, 100, 128), *arrays, merge=merge)
    torch.testing.assert_close(out, torch.nn.functional.rms_norm(x, (100,), weights, 0))


@tegula.jit
def write_slots(keys, cache, slots, counts, bias):
    token, d = tl.program_id(0), tl.arange(0, 32)
    slot = tl.load(slots + token)
    if slot < 0:
        return
    key = tl.load(keys + token * 32 + d)
    if slot % 2 == 0:
        key = tl.cumsum(key) + tl.load(bias)
        tl.atomic_add(counts, 1)
    for step in range(2):
        tl.store(cache + (slot * 2 + step) * 32 + d, key + step)


@pytest.mark.parametrize("slots", [[3, -1, 0, 5, -1, -1, -1, -1, 1, 4], [-1, 1, 3]])
def test_early_returns_branches_and_atomics(retiled, slots):
    """The bias is null where no program reads it."""
    keys, evens = torch.randn(len(slots), 32), sum(slot % 2 == 0 for slot in slots)
    arrays = (
        keys,
        torch.zeros(6, 2, 32),
        torch.tensor(slots, dtype=i32),
        torch.zeros(1, dtype=i32),
        torch.ones(min(evens, 1)),
    )
    _, cache, _, counts, _ = retiled(write_slots[(len(slots),)], *arrays, merge="4")
    assert counts == evens and torch.equal(cache[3, 1], keys[slots.index(3)] + 1) and not cache[2].any()


@tegula.jit
def every_eighth(x, rows, out, first, STEP: tl.constexpr):
    place, d = first + STEP * tl.program_id(0), tl.arange(0, 64)
    if place % 8 == 0:
        row = tl.max_constancy(tl.load(rows + place), 16)
        eighth = tl.multiple_of(place, 8) // 8
        spread = tl.multiple_of(place + 8 * d, 8) // 8
        tl.store(out + place * 64 + d, tl.load(x + row * 64 + d) + tl.load(x + eighth * 64 + d) + tl.load(x + spread))


@pytest.mark.parametrize("step", [1, 2])
def test_a_hint_says_nothing_of_neighbours(retiled, step):
    x, rows = torch.randn(128, 64), torch.randperm(128, dtype=i32)
    arrays = x, rows, torch.zeros_like(x)
    _, _, out = retiled(lambda *arrays: every_eighth[(40,)](*arrays, 2, step, num_warps=1), *arrays, merge="32")
    for place in range(8, 40, 8):
        assert torch.equal(out[place], x[rows[place]] + x[place // 8] + x.flatten()[place // 8 :][:64])


@tegula.jit
def product(a, b, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, SUMS: tl.constexpr = False):
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        total += tl.dot(tl.load(a + m[:, None] * K + k), tl.load(b + k[:, None] * N + n))
    if SUMS:
        total /= tl.sum(total * total, 1)[:, None]
    tl.store(out + m[:, None] * N + n, total, (m[:, None] < M) & (n < N))


def multiply(retiled, tile, grid, *flags, dtype=f16, **retiling):
    M, N = tile[0] * grid[0], tile[1] * grid[1]
    a, b = torch.randn(M, 64).to(dtype), torch.randn(64, N).to(dtype)
    arrays = retiled(
        lambda *arrays: product[grid](*arrays, M, N, 64, *tile, *flags), a, b, torch.zeros(M, N), **retiling
    )
    return a.float() @ b.float(), arrays[2]


@cases("grid merge", ((3, 5), "2x4"), ((4, 1), "4"), ((1, 3), "1x2"))
def test_small_dots_are_joined(retiled, grid, merge):
    """The loads have no mask, so those of programs that do not exist would stray."""
    torch.testing.assert_close(*multiply(retiled, (32, 32), grid, merge=merge), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("split", ["2", "1x2", "2x2"])
def test_dots_are_split(retiled, split):
    torch.testing.assert_close(*multiply(retiled, (128, 64), (1, 2), split=split), atol=1e-4, rtol=1e-4)


@tegula.jit
def packed_product(a, b, out, N):
    m, words = tl.arange(0, 16), tl.program_id(0) * 4 + tl.arange(0, 4)
    shifts = tl.broadcast_to(((tl.arange(0, 2) * 4)[None, :] + tl.arange(0, 4)[:, None]).reshape(1, 8), (64, 8))
    packed = tl.load(b + m[:, None] * (N // 8) + words)
    for _ in tl.static_range(3):
        packed = tl.interleave(packed, packed)
    weights = (packed >> 4 * shifts.reshape(16, 32) & 15).to(tl.float16)
    n = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + m[:, None] * N + n, tl.dot(tl.load(a + m[:, None] * 16 + m), weights))


def test_a_table_that_was_reshaped_is_repeated_for_each_program(retiled):
    a, b = small_integers(16, 16), torch.randint(-(2**31), 2**31, (16, 24), dtype=i32)
    *_, out = retiled(lambda *arrays: packed_product[(6,)](*arrays, 192), a, b, torch.zeros(16, 192), merge="4")
    weights = b[:, :, None] >> 4 * torch.tensor([0, 4, 1, 5, 2, 6, 3, 7]) & 15
    assert torch.equal(out, a.float() @ weights.flatten(1).float())


@tegula.jit
def ragged_sums(x, out, counts, first, rows, COUNTS: tl.constexpr):
    m, n = first + tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 32), tl.float32)
    for step in range(3):
        total += tl.load(x + step * 32 + n)[None, :] * (m - first)[:, None]
    tl.store(out + (m - first)[:, None] * 32 + n, total, (m < rows)[:, None])
    if COUNTS:
        tl.store(counts + tl.arange(0, 64), 1)


@cases("first rows live", (0, 17, range(17)), (0, 16, range(16)), (8, 0, ()), (2**31 - 40, 0, range(40, 64)))
@pytest.mark.parametrize("counts", [False, True])
def test_only_pieces_that_write_nothing_are_skipped(retiled, first, rows, live, counts):
    x = torch.ones(3, 32)
    arrays = x, torch.zeros(64, 32), torch.zeros(64)
    _, out, counted = retiled(lambda *arrays: ragged_sums[(1,)](*arrays, first, rows, counts), *arrays, split="4")
    assert out[:, 5].tolist() == [3 * row * (row in live) for row in range(64)] and counted.sum() == 64 * counts


def test_an_axis_that_is_summed_is_not_joined(retiled):
    multiply(retiled, (32, 32), (2, 2), True, merge="1x2", is_possible=False)
    multiply(retiled, (32, 32), (2, 2), True, merge="2")


def test_pieces_each_compute_a_sum_that_spans_them(retiled):
    multiply(retiled, (32, 64), (1, 1), True, split="1x2")


def test_float8_dots_stay_on_their_instruction(retiled, gpu):
    if gpu.name not in ("sim:sm_90", "cuda"):
        pytest.skip("only wgmma keeps fewer bits")
    multiply(retiled, (32, 32), (4, 1), dtype=torch.float8_e4m3fn, merge="2", is_possible=False)
    multiply(retiled, (64, 32), (1, 1), dtype=torch.float8_e4m3fn, split="2", is_possible=False)


def test_pieces_stay_on_the_same_square_instruction(gpu, force_plan):
    """A quarter of the rows would get one of 16, which sums in another order."""
    a, b = (torch.randn(64, 64, device=gpu.device).half() for _ in range(2))
    results = [torch.zeros(64, 64, device=gpu.device) for _ in range(2)]
    for plan, out in zip(("plain", "split=4,plain"), results, strict=True):
        force_plan(plan)
        product[(1, 1)](a, b, out, 64, 64, 64, 64, 64)
    assert torch.equal(*results)


@tegula.jit
def folded_product(a, b, out, M, N, K, ORDER: tl.constexpr, COLUMNS: tl.constexpr = None):
    id, rows = tl.program_id(0), tl.cdiv(M, 32)
    columns = tl.cdiv(N, 32) if COLUMNS is None else COLUMNS
    if ORDER == "rows":
        row, column = id // columns, id % columns
    elif ORDER == "columns":
        column = id // rows
        row = id - column * rows
    else:
        first = id // (4 * columns) * 4
        height, within = min(rows - first, 4), id % (4 * columns)
        row, column = first + (id if ORDER == "shifted bands" else within) % height, within // height
    m, n = row * 32 + tl.arange(0, 32), column * 32 + tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        total += tl.dot(tl.load(a + (m % M)[:, None] * K + k), tl.load(b + k[:, None] * N + n % N))
    tl.store(out + m[:, None] * N + n, total + (id if ORDER == "and more" else 0), (m[:, None] < M) & (n < N))


def multiply_folded(retiled, M, N, programs, *constants, **retiling):
    a, b = small_integers(M, 64), small_integers(64, N)
    _, _, out = retiled(
        lambda *arrays: folded_product[(programs,)](*arrays, M, N, 64, *constants), a, b, torch.zeros(M, N), **retiling
    )
    return out, a.float() @ b.float()


@cases(
    "order columns",
    ("rows", None),
    ("columns", None),
    ("bands", None),
    ("shifted bands", None),
    ("bands", 4),
    ("rows", 4),
)
def test_programs_are_joined_by_the_coordinates_that_their_id_hides(retiled, order, columns):
    assert torch.equal(*multiply_folded(retiled, 18 * 32 - 16, 112, 18 * 4, order, columns, merge="2x2"))


@cases("rows programs", (3, 12), (4, 8), (4, 14))
def test_a_grid_that_is_no_such_rectangle_runs_as_it_is(retiled, rows, programs):
    """The factor does not divide the rows, or some programs are missing."""
    out, expected = multiply_folded(retiled, rows * 32, 128, programs, "bands", merge="2x2")
    assert torch.equal(out[:, :64], expected[:, :64]) and (out == expected).all() == (programs == rows * 4)


def test_an_id_that_does_more_is_not_unfolded(retiled):
    multiply_folded(retiled, 64, 64, 4, "and more", merge="2", is_possible=False)


def test_the_model_joins_folded_tiles_as_far_as_their_rectangle_divides(hopper):
    def joined(M):
        return planned(folded_product, (M // 32 * 128,), f16, f16, f16, M, 4096, 4096, "bands")

    assert retiling_of(joined(4096)) in ("merge=4x8,split=1", "merge=8x4,split=1", "merge=4x4,split=1")
    assert "tensor_load" in joined(4096).asm["thread"]
    assert retiling_of(joined(4096 + 64)).startswith("merge=2x")


@tegula.jit
def update(x, y, count, SHIFT: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.max_contiguous(tl.multiple_of(tl.arange(0, 256), 256), 256)
    tl.store(y + i + SHIFT, tl.load(x + i) + tl.load(y + i))
    tl.atomic_add(count, 1, sem="relaxed")


@cases("shift is_possible", (0, True), (128, False))
def test_an_update_is_split_only_if_it_is_in_place(retiled, shift, is_possible):
    x, y, count = torch.randn(256), torch.randn(384), torch.zeros(1, dtype=i32)
    arrays = retiled(lambda *arrays: update[(1,)](*arrays, shift), x, y, count, split="1x4", is_possible=is_possible)
    assert torch.equal(arrays[1][shift : shift + 256], x + y[:256]) and arrays[2] == 1


def test_pieces_are_not_run_on_arrays_that_overlap(gpu, force_plan):
    force_plan("split=1x4,plain")
    whole, count = torch.randn(384, device=gpu.device), torch.zeros(1, dtype=i32, device=gpu.device)
    expected = whole[:256] + whole[128:]
    update[(1,)](whole[:256], whole[128:], count, 0)
    assert torch.equal(whole[128:], expected)


@tegula.jit
def add_and_tell(x, sums, count, SEM: tl.constexpr):
    i = tl.arange(0, 256)
    tl.atomic_add(sums + i, tl.load(x + i), sem="relaxed")
    tl.atomic_add(count, 1, sem=SEM)


@cases("sem is_possible", ("relaxed", True), ("release", False))
def test_a_flag_is_not_raised_by_one_piece_for_all(retiled, sem, is_possible):
    arrays = torch.randn(256), torch.zeros(256), torch.zeros(1, dtype=i32)
    x, sums, count = retiled(lambda *a: add_and_tell[(1,)](*a, sem), *arrays, split="1x4", is_possible=is_possible)
    assert torch.equal(sums, x) and count == 1


@tegula.jit
def fill(out):
    tl.store(out + tl.program_id(0) * 64 + tl.arange(0, 64), 1.0)


def test_the_pieces_of_a_cooperative_launch_need_not_be_resident_together(hopper, force_plan):
    force_plan("split=1x32,plain")
    out = torch.zeros(200, 64)
    assert retiling_of(fill[(200,)](out, launch_cooperative_grid=True)) == "merge=1,split=1x32"
    assert out.all()


@tegula.jit
def take_tickets(counter, out):
    tl.store(out + tl.program_id(0), tl.atomic_add(counter, 1) >= 0)


@tegula.jit
def count_up(lengths, out):
    total = 0
    for step in range(tl.load(lengths + tl.program_id(0))):
        total += step * step
    tl.store(out + tl.program_id(0), total)


@cases("kernel reason", (take_tickets, "programs may communicate"), (count_up, "the loop's length differs"))
def test_explain_names_the_line_that_prevents_merging(hopper, kernel, reason):
    numbers = torch.ones(1, dtype=i32)
    text = kernel.warmup(numbers, numbers.clone(), grid=(1 << 16,)).explain()
    (line,) = (line for line in text.splitlines() if "cannot be merged" in line)
    assert f"{__file__}:" in line and reason in line


def planned(kernel, grid, *arguments, **options):
    arrays = [torch.empty(16, dtype=item) if isinstance(item, torch.dtype) else item for item in arguments]
    return kernel.warmup(*arrays, grid=grid, **options)


def test_the_model_merges_many_tiny_programs_but_not_a_few(hopper):
    def retiling(grid):
        return retiling_of(planned(normalise, grid, f32, f32, f32, f32, 64, 64, num_warps=1))

    assert retiling((1 << 17,)) in ("merge=8,split=1", "merge=16,split=1", "merge=32,split=1")
    assert retiling((128,)) == "merge=1,split=1"
    assert retiling((1, 1 << 15)).startswith("merge=1x")


def test_the_model_joins_small_tiles_and_splits_few_large_ones(hopper):
    small = planned(product, (128, 128), f16, f16, f16, 4096, 4096, 4096, 32, 32)
    assert "programs along axis 0 are merged" in small.explain() and "tensor_load" in small.asm["thread"]
    assert retiling_of(small) in ("merge=4x8,split=1", "merge=8x4,split=1", "merge=4x4,split=1")
    few = planned(product, (1, 16), f16, f16, f16, 128, 4096, 8192, 128, 256, num_warps=8)
    assert retiling_of(few).startswith("merge=1,") and not retiling_of(few).endswith("split=1")
    right = planned(product, (32, 16), f16, f16, f16, 4096, 4096, 4096, 128, 256, num_warps=8)
    assert retiling_of(right) == "merge=1,split=1"


@tegula.jit
def one_dot(a, b, out, stride, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    tl.store(out + m[:, None] * stride + n, tl.dot(tl.load(a + m[:, None] * K + k), tl.load(b + k[:, None] * N + n)))


def test_a_tile_beyond_shared_memory_runs_in_pieces(gpu):
    a, b = small_integers(256, 512, device=gpu.device), small_integers(512, 32, device=gpu.device)
    out = torch.empty(256, 32, device=gpu.device)
    assert not retiling_of(one_dot[(1,)](a, b, out, 32, 256, 32, 512)).endswith("split=1")
    assert torch.equal(out, a.float() @ b.float())


def test_a_kernel_that_fits_only_in_pieces_does_not_wait_for_its_general_version(hopper):
    a, b = small_integers(512, 512), small_integers(512, 32)
    for stride in (40, 33):
        out = torch.zeros(256, stride)
        one_dot[(1,)](a, b, out, stride, 256, 32, 512)
        assert torch.equal(out[:, :32], a[:256].float() @ b.float())
    with pytest.raises(tegula.OutOfResources, match=r"general version, which cannot be split.*shares its storage"):
        one_dot[(1,)](a, b, a[256:].view(f32), 40, 256, 32, 512)


def test_the_tuner_passes_over_what_fits_only_in_pieces(hopper):
    a, b, out = small_integers(256, 512), small_integers(512, 32), torch.zeros(256, 32)
    large, small = tegula.Config({"M": 256}), tegula.Config({"M": 16})
    for configs, winner in [([large, small], small), ([large, large], large)]:
        tuned = tegula.autotune(configs, [], do_bench=lambda call, quantiles: (call(), [1, 1, 1])[1])(one_dot)
        tuned[(1,)](a, b, out, 32, N=32, K=512)
        assert tuned.best_config == winner
    assert torch.equal(out, a.float() @ b.float())


def test_a_piece_that_may_be_skipped_keeps_the_kernels_promises(hopper, force_plan):
    @tegula.jit(do_not_specialize=["pitch"])
    def kernel(x, out, rows, pitch):
        tl.assume(pitch % 4 == 0)
        m, n = tl.arange(0, 64), tl.arange(0, 64)
        total = tl.zeros((64, 64), tl.float32)
        for step in range(rows):
            total += tl.load(x + (m + step)[:, None] * pitch + n)
        tl.store(out + m[:, None] * 64 + n, total, (m < rows)[:, None])

    force_plan("split=2,plain")
    compiled = kernel[(1,)](torch.ones(80, 68), torch.zeros(64, 64), 5, 68)
    assert retiling_of(compiled) == "merge=1,split=2" and "from x: 16 bytes at a time" in compiled.explain()
