"""Loops of small loads, of which many iterations go to shared memory as one tile."""

import pytest
import torch

import tegula
import tegula.language as tl

pytestmark = pytest.mark.plan("prefetch=shared,batch=8,stages=3")


@tegula.jit
def recurrence(x, gates, table, out, steps, pitch, ROWS: tl.constexpr, ALONG_ROWS: tl.constexpr):
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, 8)[None, :]
    total = tl.zeros((ROWS, 8), tl.int32)
    for step in range(steps):
        at = rows * pitch + step * 8 + columns if ALONG_ROWS else (rows * 8 + columns) * pitch + step
        tile = tl.load(x + at, columns < 7, step)
        total = total * tl.load(gates + step) + tile + tl.load(x + tl.load(table + step) + tl.arange(0, 8))[None, :]
        tl.store(out + (step * ROWS + rows) * 8 + columns, total)


@pytest.mark.parametrize("steps", [0, 3, 8, 16, 43])
@pytest.mark.parametrize("along_rows", [False, True])
@pytest.mark.parametrize(("rows", "dtype"), [(1, torch.int32), (8, torch.int32), (32, torch.int8)])
def test_each_iteration_reads_its_own_part(device, steps, along_rows, rows, dtype):
    pitch = 8 * 48 if along_rows else 48
    x = torch.randint(9, (rows * 8 * 48,), dtype=dtype)
    gates, table = torch.randint(-1, 2, (steps,), dtype=dtype), torch.randint(100, (steps,), dtype=torch.int32)
    tiles = x.view(rows, 48, 8).transpose(0, 1) if along_rows else x.view(rows, 8, 48).permute(2, 0, 1)
    want = torch.zeros(steps + 1, rows, 8, dtype=torch.int32)
    for step in range(steps):
        want[step] = want[step - 1] * gates[step] + tiles[step].where(torch.arange(8) < 7, step) + x[table[step] :][:8]

    out = torch.zeros_like(want, device=device)
    recurrence[(1,)](x.to(device), gates.to(device), table.to(device), out, steps, pitch, rows, along_rows)
    assert torch.equal(out.cpu(), want)


def test_a_loop_that_reads_what_it_stored_sees_that(device):
    @tegula.jit
    def kernel(x, out, steps):
        for step in range(steps):
            tl.store(out + (step + 1) * 16 + tl.arange(0, 16), tl.load(x + step * 16 + tl.arange(0, 16)) + 1)

    x = torch.zeros(21, 16, dtype=torch.int32, device=device)
    kernel[(1,)](x, x, 20)
    assert torch.equal(x.cpu(), torch.arange(21, dtype=torch.int32)[:, None].expand(21, 16))


@pytest.mark.plan("")
def test_the_model_stacks_a_long_loop_of_few_programs(hopper):
    @tegula.jit
    def kernel(x, out, width):
        rows, columns = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None], tl.arange(0, 16)[None, :]
        largest = tl.zeros((4, 16), tl.float32)
        for start in range(0, width, 16):
            largest = tl.maximum(largest * 0.5, tl.load(x + rows * width + start + columns))
        tl.store(out + rows * 16 + columns, largest)

    compiled = kernel.warmup(torch.float32, torch.float32, 1 << 16, grid=(48,))
    assert "prefetch=shared" in compiled.asm["plan"]
    assert "batch=1," not in compiled.asm["plan"]
