"""Loads, stores, atomics, block pointers and descriptors."""

import math

import pytest
import torch
from running import kernel_of

import tegula
import tegula.language as tl
from tegula.tools.tensor_descriptor import TensorDescriptor


def test_a_masked_load_without_other_gives_zero(device):
    x, out = torch.ones(8, device=device), torch.full((8,), 5.0, device=device)
    kernel_of(["out", "x"], "i = tl.arange(0, 8)\ntl.store(out + i, tl.load(x + i, i < 3))")[(1,)](out, x)
    assert out.tolist() == [1] * 3 + [0] * 5


def test_bools_are_bytes_of_zero_or_one(device):
    flags = torch.zeros(4, dtype=torch.bool, device=device)
    kernel_of(["flags"], "i = tl.arange(0, 4)\ntl.store(flags + i, i * 128)")[(1,)](flags)
    assert flags.view(torch.uint8).tolist() == [0, 1, 1, 1]


def test_pointers_loaded_from_memory(device):
    arrays = [torch.full((4,), float(i), device=device) for i in range(2)]
    table, out = torch.tensor([array.data_ptr() for array in arrays], device=device), torch.zeros(2, device=device)
    body = """
        i = tl.arange(0, 2)
        ends = tl.load(table.to(tl.pointer_type(tl.pointer_type(tl.float32))) + i) + 4
        tl.store(out + i, tl.load(ends - 1) + 10)
    """
    kernel_of(["out", "table"], body)[(1,)](out, table)
    assert out.tolist() == [10, 11]


@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        ("add", torch.float16, 3), ("max", torch.float32, 5), ("min", torch.float64, -2), ("min", torch.int64, -2),
        ("and", torch.int32, 0), ("or", torch.int32, -1), ("xor", torch.int32, 5 ^ -2 ^ -1 ^ 0 ^ 1),
    ],
)  # fmt: skip
def test_atomics_combine_across_programs(device, name, dtype, expected):
    cell = torch.tensor([5, 0], dtype=dtype, device=device)
    body = f"tl.atomic_{name}(cell, tl.program_id(0) - 2, mask=tl.program_id(0) < 4, sem='relaxed')"
    kernel_of(["cell"], body)[(6,)](cell)
    assert cell.tolist() == [expected, 0]


def test_compare_and_swap_returns_the_old_value(device):
    cells, old = torch.tensor([1, 2], device=device), torch.zeros(2, dtype=torch.int64, device=device)
    kernel_of(["cells", "old"], "i = tl.arange(0, 2)\ntl.store(old + i, tl.atomic_cas(cells + i, 2, 9))")[(1,)](
        cells, old
    )
    assert (cells.tolist(), old.tolist()) == ([1, 9], [1, 2])


@tegula.jit
def shift_blocks(out, x, rows, columns):
    source = tl.make_block_ptr(x, (rows, columns), (columns, 1), (-1, 0), (8, 4), (1, 0))
    target = tl.make_block_ptr(out, (8, 10), (1, 8), (0, 0), (8, 4), (0, 1))
    for _ in range(3):
        block = tl.load(source, boundary_check=(0, 1), padding_option="nan")
        tl.store(target, block.to(target.dtype.element_ty), boundary_check=(1,))
        source, target = tl.advance(source, (0, 4)), target.advance((0, 4))


def test_block_pointers_clip_on_both_sides(device):
    x, out = torch.randn(5, 9, device=device), torch.zeros(12, 8, device=device)
    shift_blocks[(1,)](out, x, 5, 9)
    expected = torch.zeros(8, 12, device=device)
    expected[:, :10] = math.nan
    expected[1:6, :9] = x
    torch.testing.assert_close(out.T, expected, equal_nan=True)


@tegula.jit
def add_blocks(out, x, rows):
    target = tl.make_tensor_descriptor(out, [rows, 12], [12, 1], x.block_shape)
    at = [tl.program_id(0) * 4, 8]
    target.atomic_add(at, x.load(at).to(target.dtype) + 1)


def test_descriptors_from_the_host_and_from_the_kernel(device):
    x, out = torch.randn(5, 12, device=device), torch.ones(8, 12, device=device)
    add_blocks[(2,)](out, TensorDescriptor.from_tensor(x, [4, 8]), 6)
    expected = torch.ones_like(out)
    expected[:6, 8:] = 2
    expected[:5, 8:] += x[:, 8:]
    torch.testing.assert_close(out, expected)


def test_descriptors_gather_and_scatter_rows(device):
    x = torch.arange(64.0, device=device).reshape(8, 8)
    expected = torch.cat([x[:4], x[[0, 2, 4, 6]]])
    body = """
        rows = tl.make_tensor_descriptor(x, [8, 8], [8, 1], [1, 8])
        rows.scatter(rows.gather(tl.arange(0, 8) * 2, 0), tl.arange(4, 12), 0)
    """
    kernel_of(["x"], body)[(1,)](x)
    assert torch.equal(x, expected)


def test_a_hint_as_a_statement_marks_its_variable(host):
    kernel = kernel_of(["x", "n"], "tl.multiple_of(n, 8)\ntl.store(x + n, 1.0)")
    text = kernel[(1,)](torch.zeros(9), 8).asm["ttir"]
    hinted = next(line.split(":")[0].strip() for line in text.splitlines() if " = hint " in line)
    assert any("add_ptr" in line and hinted in line for line in text.splitlines())


def test_device_print(host, capfd):
    body = "tl.device_print('100%', tl.arange(0, 2) - 1)\nprint('h', tl.full((), 10, tl.uint8), 1.0, hex=True)"
    kernel_of([], body)[(1,)]()
    assert capfd.readouterr().out.splitlines() == [
        "pid (0, 0, 0) idx (0) 100%: -1",
        "pid (0, 0, 0) idx (1) 100%: 0",
        "pid (0, 0, 0) idx () h: (operand 0) 0x0a",
        "pid (0, 0, 0) idx () h: (operand 1) 0x3f800000",
    ]


def test_asserts_run_only_in_debug_mode(host):
    kernel = kernel_of(
        ["n"], "i = tl.arange(0, 8)\ntl.device_assert(i < n, 'masked', mask=i < 2)\nassert i < n, 'too few'"
    )
    kernel[(1,)](4)
    kernel[(1,)](8, debug=True)
    with pytest.raises(tegula.TegulaError, match="too few"):
        kernel[(1,)](4, debug=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_atomic_extrema_of_16_bit_floats(device, dtype):
    x = torch.randn(4, 32).to(device, dtype)
    least, most = x[0].clone(), x[0].clone()
    body = """
        i = tl.arange(0, 32)
        row = tl.load(x + tl.program_id(0) * 32 + i)
        tl.atomic_min(least + i, row)
        tl.make_tensor_descriptor(most, [32], [1], [32]).atomic_max([0], row)
    """
    kernel_of(["least", "most", "x"], body)[(4,)](least, most, x)
    assert torch.equal(least, x.amin(0))
    assert torch.equal(most, x.amax(0))


def test_a_descriptor_may_be_narrower_than_16_bytes(device):
    x = torch.arange(32, dtype=torch.int16, device=device).reshape(4, 8)
    expected = x.clone()
    expected[2:, 7:] = x[:2, 1:2]
    body = "block = tl.make_tensor_descriptor(x, [4, 8], [8, 1], [2, 2])\nblock.store([2, 7], block.load([0, 1]))"
    kernel_of(["x"], body)[(1,)](x)
    assert torch.equal(x, expected)


@pytest.mark.parametrize(
    "block",
    [
        "tl.make_tensor_descriptor(x, [extent], [1], [16]).load([offset])",
        "tl.load(tl.advance(tl.make_block_ptr(x, [extent], [1], [16], [16], [0]), [offset - 16]), boundary_check=[0])",
    ],
    ids=["descriptor", "block pointer"],
)
def test_extents_and_offsets_over_2_31(device, block):
    """The base lies so far before the array that a block at `first` is its start."""
    kernel = kernel_of(
        ["out", "x", "first", "extent", "offset"], f"x -= first\ntl.store(out + tl.arange(0, 16), {block})"
    )
    x, out = torch.arange(1, 17, dtype=torch.int8, device=device), torch.empty(16, dtype=torch.int8, device=device)
    for first, extent in [(0, 2**31 + 4096), (2**31, 2**31 + 9), (2**33, 2**33 + 16), (2**32, 2**32)]:
        kernel[(1,)](out, x, first, extent, first)
        assert torch.equal(out, x * (torch.arange(16, device=device) < extent - first))


def test_an_offset_far_past_a_small_descriptor_reads_padding(device):
    body = "tl.store(x + tl.arange(0, 16), tl.make_tensor_descriptor(x, [16], [1], [16]).load([offset]))"
    x = torch.ones(16, device=device)
    kernel_of(["x", "offset"], body)[(1,)](x, 2**32)
    assert not x.any()


def test_a_host_descriptor_over_2_31_is_refused(host):
    with pytest.raises(ValueError, match="must be under 2\\^31"):
        kernel_of(["descriptor"], "pass")[(1,)](TensorDescriptor(torch.ones(16), [2**31], [1], [16]))


@pytest.mark.parametrize("edge", ["i % n", "tl.where(i < n, i, 0)"])
def test_overstated_contiguity_reaches_no_further_than_a_vector(device, edge):
    body = f"""
        i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        j = tl.max_contiguous(tl.multiple_of({edge}, 1024), 1024)
        tl.store(out + i, tl.load(x + j))
    """
    x, out = torch.arange(1040.0, device=device), torch.zeros(2048, device=device)
    kernel_of(["out", "x", "n"], body)[(2,)](out, x, 1040)
    assert torch.equal(out[:1040], x)
    assert out[1040:].max() <= (1007 if "%" in edge else 3)


def test_overstated_contiguity_of_rows_changes_no_address(device):
    body = """
        rows = tl.max_contiguous(tl.multiple_of(tl.arange(0, 128) % n, 128), 128)
        columns = tl.arange(0, 32)
        tl.store(out + tl.arange(0, 128)[:, None] * 32 + columns, tl.load(x + rows[:, None] * 32 + columns))
    """
    x, out = torch.randn(5, 32, device=device), torch.zeros(128, 32, device=device)
    kernel_of(["out", "x", "n"], body)[(1,)](out, x, 5)
    assert torch.equal(out, x[torch.arange(128) % 5])


def test_a_promised_divisor_speaks_only_of_a_groups_first_element(device):
    body = """
        i = tl.arange(0, 64)
        rows = tl.max_contiguous(tl.multiple_of(tl.load(starts + i), 64), 64)
        tl.store(out + i[:, None] * 64 + i, tl.load(x + ((rows[:, None] + i) & 63)))
    """
    starts = torch.arange(64, 128, dtype=torch.int32, device=device)
    x, out = torch.randn(64, device=device), torch.zeros(64, 64, device=device)
    kernel_of(["out", "x", "starts"], body)[(1,)](out, x, starts)
    assert torch.equal(out, x[(starts[:, None] + starts) % 64])


def test_overstated_contiguity_lends_no_vector_the_mask_of_another(device):
    body = """
        i = tl.program_id(0) * 2048 + tl.arange(0, 2048)
        j = tl.max_contiguous(tl.multiple_of(i % n, 2048), 2048)
        tl.store(out + i, tl.load(x + j, j // 2048 == block, -1.0))
    """
    x, out = torch.arange(2112.0, device=device), torch.zeros(4096, device=device)
    kernel_of(["out", "x", "n", "block"], body)[(2,)](out, x, 2112, 0)
    wrapped = torch.arange(4096.0, device=device) % 2112
    assert torch.equal(out, wrapped.where(wrapped < 2048, -1))


def at_odd_address(values):
    size = values.numel() * values.element_size()
    return torch.frombuffer(bytearray(size + 1), dtype=values.dtype, offset=1).view(values.shape).copy_(values)


def test_host_arrays_may_lie_at_any_address(target):
    body = """
        at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
        tl.store(out + at, tl.dot(tl.load(x + at), tl.load(x + at, at % 3 == 0, 0.0), input_precision="ieee"))
    """
    kernel, x = kernel_of(["out", "x"], body), torch.randint(-9, 9, (64, 64)).float()
    out = at_odd_address(torch.zeros(64, 64))
    if target.name.startswith("sim:"):
        with pytest.raises(tegula.errors.ArgumentError, match=r"'out' .* not a multiple of the size of fp32"):
            kernel[(1,)](out, x)
    elif not target.is_gpu_code:
        promise = {(0,): [["tt.divisibility", 16]], (1,): [["tt.divisibility", 16]]}  # As Inductor does, unasked.
        source = tegula.compiler.ASTSource(kernel, {"out": "*fp32", "x": "*fp32"}, attrs=promise)
        for launcher in (kernel, tegula.compile(source, target.name)):
            launcher[(1, 1, 1)](out.zero_(), at_odd_address(x))
            assert torch.equal(out, x @ (x * (torch.arange(4096).view(64, 64) % 3 == 0)))


def test_atomics_need_an_aligned_address():
    kernel = kernel_of(["total", "x"], "tl.atomic_add(total, tl.load(x))")
    total, odd = torch.zeros(1), at_odd_address(torch.ones(1))
    kernel[(2,)](total, odd)
    assert total.item() == 2
    with pytest.raises(tegula.errors.ArgumentError, match=r"'total' .* not a multiple of the size of fp32"):
        kernel[(1,)](odd, total)


@pytest.mark.parametrize("grid", [(1, 65540, 1), (1, 1, 65537)])
def test_a_later_axis_of_the_grid_may_be_long(device, grid):
    body = """
        place = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
        tl.store(out + place, place + tl.num_programs(2))
    """
    out = torch.zeros(math.prod(grid), dtype=torch.int32, device=device)
    kernel_of(["out"], body)[grid](out, num_warps=1)
    assert torch.equal(out.cpu(), torch.arange(len(out), dtype=torch.int32) + grid[2])
