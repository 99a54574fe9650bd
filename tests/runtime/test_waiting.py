"""Programs that wait for one another."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tegula
import tegula.language as tl
from tegula.errors import ArgumentError, KernelFault


def counters(target, *sizes):
    return [torch.zeros(size, dtype=torch.int32, device=target.device) for size in sizes]


def crowd(target):
    """Many more programs than threads, and few enough for any GPU."""
    return 2000 if target.name == "cpu" else 40


@tegula.jit
def swap_ends(arrived, slots, out):
    me, count = tl.program_id(0), tl.num_programs(0)
    tl.store(slots + me, me * me)
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < count:
        pass
    tl.store(out + me, tl.load(slots + count - 1 - me))


@pytest.mark.parametrize("cooperative", [False, True])
def test_programs_meet_at_a_barrier(target, cooperative):
    count = crowd(target)
    arrived, slots, out = counters(target, 1, count, count)
    swap_ends[(count,)](arrived, slots, out, launch_cooperative_grid=cooperative)
    assert out.tolist() == [n * n for n in reversed(range(count))]


@pytest.mark.parametrize("cache", ["", ".cv"])
def test_a_load_that_is_waited_on_need_not_be_volatile(target, cache):
    @tegula.jit
    def meet(arrived, out, CACHE: tl.constexpr):
        tl.atomic_add(arrived, 1)
        while tl.load(arrived, cache_modifier=CACHE) < tl.num_programs(0):
            if not CACHE:
                tl.atomic_add(arrived + 1, 0, sem="acquire")
        tl.store(out + tl.program_id(0), 1)

    arrived, out = counters(target, 2, 40)
    meet[(40,)](arrived, out, cache)
    assert out.tolist() == [1] * 40


def test_a_wait_may_end_through_a_branch(target):
    @tegula.jit
    def meet(arrived, out):
        tl.atomic_add(arrived, 1)
        waits = 1
        while waits == 1:
            if tl.load(arrived, cache_modifier=".cv") == tl.num_programs(0):
                waits = 0
                tl.store(out + tl.program_id(0), 1)

    arrived, out = counters(target, 1, 40)
    meet[(40,)](arrived, out)
    assert out.tolist() == [1] * 40


def test_cooperative_grid_that_cannot_be_resident_is_refused(target):
    with pytest.raises(ArgumentError, match="cooperative"):
        swap_ends[(100_000,)](*counters(target, 1, 100_000, 100_000), launch_cooperative_grid=True)


@tegula.jit
def look_back(places, flags, sums, ROW: tl.constexpr = 64):
    """Each program adds its row to that of the place before its own. The row lives through the wait."""
    place = tl.load(places + tl.program_id(0))
    i = tl.arange(0, ROW)
    row = tl.cumsum(i * 0 + place)
    while tl.load(flags + place, volatile=True) == 0:
        pass
    tl.atomic_add(flags + place, 0)
    tl.store(sums + (place + 1) * ROW + i, row + tl.load(sums + place * ROW + i, volatile=True))
    tl.debug_barrier()
    tl.atomic_xchg(flags + place + 1, 1)


@pytest.mark.parametrize("order", ["reversed", "shuffled"])
def test_programs_form_a_chain_in_any_order(target, order):
    count = min(crowd(target), 300)
    places = torch.randperm(count) if order == "shuffled" else torch.arange(count).flip(0)
    flags, sums = counters(target, count + 1, (count + 1, 64))
    flags[0] = 1
    look_back[(count,)](places.int().to(target.device), flags, sums)
    assert torch.equal(sums[1:].cpu(), torch.outer(torch.arange(count).cumsum(0), torch.arange(1, 65)).int())


@tegula.jit
def await_the_others_under_a_lock(lock, total, out):
    seen = 0
    while seen < tl.num_programs(0):
        while tl.atomic_cas(lock, 0, 1) != 0:
            pass
        seen = tl.load(total, volatile=True) + (seen == 0)
        tl.debug_barrier()
        tl.store(total, seen)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)
    tl.store(out + tl.program_id(0), seen)


def test_programs_that_keep_changing_memory_as_they_wait(target):
    count = crowd(target) // 4
    lock, total, out = counters(target, 1, 1, count)
    await_the_others_under_a_lock[(count,)](lock, total, out)
    assert out.tolist() == [count] * count


@tegula.jit(debug=True)
def last_one_fails(flag):
    tl.device_assert(tl.program_id(0) < tl.num_programs(0) - 1, "gave up")
    while tl.atomic_add(flag, 0) == 0:
        pass


@pytest.mark.parametrize("name", ["cpu", "interpreter", "sim:sm_90"])
def test_a_failed_assert_ends_all_that_wait(name, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", name)
    with pytest.raises(KernelFault, match="gave up"):
        last_one_fails[(30,)](torch.zeros(1, dtype=torch.int32))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["interpreter", "sim:sm_90"])
def test_a_barrier_that_no_gpu_holds_is_a_deadlock(name, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", name)
    with pytest.raises(KernelFault, match=r"deadlock.*GPU holds"):
        swap_ends[(20_000,)](*torch.zeros(3, 20_000, dtype=torch.int32), num_warps=1)


def test_a_team_may_be_smaller_than_openmp_says():
    source = """
import torch, test_waiting
torch.set_num_threads(4)
arrived, slots, out = torch.zeros(3, 4, dtype=torch.int32)
test_waiting.swap_ends[(4,)](arrived, slots, out, launch_cooperative_grid=True)
print(out.tolist())
"""
    settings = os.environ | {"OMP_THREAD_LIMIT": "1", "OMP_DYNAMIC": "true"}
    command = [sys.executable, "-c", source]
    assert subprocess.check_output(command, cwd=Path(__file__).parent, env=settings, timeout=120) == b"[9, 4, 1, 0]\n"
