"""What the ordering of an atomic costs, and what programs that are merged make of their atomics."""

import re

import pytest
import torch

import tegula
import tegula.language as tl


@tegula.jit
def scatter(out, at, after, N: tl.constexpr, SEM: tl.constexpr):
    tl.atomic_add(out + tl.load(at + tl.arange(0, N)), 1, sem=SEM)
    if after is not None:
        tl.store(after, tl.load(after + 1))


@pytest.mark.parametrize(
    ("n", "sem", "is_followed", "steps"),
    [
        (256, "acq_rel", True, ["fence.acq_rel", "atom.relaxed", "atom.relaxed", "fence.acq_rel"]),
        (256, "acquire", True, ["atom.relaxed", "atom.relaxed", "fence.acq_rel"]),
        (256, "acq_rel", False, ["fence.acq_rel", "red.relaxed", "red.relaxed"]),
        (256, "relaxed", True, ["red.relaxed", "red.relaxed"]),
        (128, "acq_rel", True, ["atom.acq_rel"]),
        (128, "acq_rel", False, ["red.release"]),
        (128, "acquire", False, ["atom.acquire"]),
    ],
)
@pytest.mark.plan("plain")
def test_a_threads_atomics_share_their_fences(hopper, n, sem, is_followed, steps):
    out, at = torch.zeros(7, dtype=torch.int32), torch.arange(n) % 7
    compiled = scatter[(1,)](out, at, torch.zeros(2) if is_followed else None, n, sem)
    assert torch.equal(out.long(), at.bincount())
    assert re.findall(r"\b((?:fence|red|atom)\.\w+)\.gpu", compiled.asm["ptx"]) == steps


@pytest.mark.parametrize("sem", ["relaxed", "acquire"])
def test_a_lock_that_is_taken_carelessly_still_counts_right(target, sem):
    @tegula.jit
    def kernel(counts, lock, SEM: tl.constexpr):
        at = counts + tl.arange(0, 128)
        while tl.atomic_cas(lock, 0, 1, sem=SEM) != 0:
            pass
        tl.store(at, tl.load(at) + 1)
        tl.atomic_xchg(lock, 0)

    programs = 2000 if target.name == "cuda" else 3
    counts, lock = (torch.zeros(n, dtype=torch.int32, device=target.device) for n in (128, 1))
    compiled = kernel[(programs,)](counts, lock, sem)
    assert (counts == programs).all()
    assert "atom.acq_rel.gpu.global.exch" in compiled.asm.get("ptx", "atom.acq_rel.gpu.global.exch")


@tegula.jit
def column_totals(x, sums, peaks, positives):
    columns = tl.arange(0, 64)
    row = tl.load(x + tl.program_id(0) * 64 + columns)
    tl.atomic_add(sums + columns, row, row != 0)
    tl.atomic_max(peaks + columns, row, columns % 8 != tl.program_id(0))
    if tl.sum(row) > 0:
        tl.atomic_add(positives, 1)


@pytest.mark.parametrize("rows", [1, 8, 13])
@pytest.mark.plan("merge=8,plain")
def test_merged_programs_update_one_address_once(gpu, rows):
    x = torch.randint(-4, 5, (rows, 64), device=gpu.device).float()
    sums, peaks = torch.ones(64, device=gpu.device), torch.full((64,), -9.0, device=gpu.device)
    positives = torch.zeros(1, dtype=torch.int32, device=gpu.device)
    compiled = column_totals[(rows,)](x, sums, peaks, positives)
    is_masked = torch.arange(64)[None, :] % 8 == torch.arange(rows)[:, None]
    assert torch.equal(sums, x.sum(0) + 1)
    assert torch.equal(peaks, x.masked_fill(is_masked.to(gpu.device), -9).amax(0))
    assert positives == (x.sum(1) > 0).sum()
    if gpu.name == "sim:sm_90":
        assert "merge=8," in compiled.asm["plan"]
        assert compiled.asm["thread"].count("= atomic ") == 3
