"""Matrices whose addresses, sizes and pitches come from memory, for which the kernel makes its own tensor maps."""

import pytest
import torch

import tegula
import tegula.language as tl


@tegula.jit
def job(jobs, index):
    """Three addresses, the sizes M and K, and the pitch of both factors."""
    a, b = tl.load(jobs + 6 * index), tl.load(jobs + 6 * index + 1)
    c = tl.load(jobs + 6 * index + 2).to(tl.pointer_type(tl.float32))
    M, K, pitch = tl.load(jobs + 6 * index + 3), tl.load(jobs + 6 * index + 4), tl.load(jobs + 6 * index + 5)
    half: tl.constexpr = tl.pointer_type(tl.float16)
    return a.to(half), b.to(half), c, M.to(tl.int32), K.to(tl.int32), pitch.to(tl.int32)


@tegula.jit
def product(a, b, first, M, K, pitch, DESCRIPTORS: tl.constexpr):
    acc = tl.zeros((128, 128), tl.float32)
    if DESCRIPTORS:
        lhs = tl.make_tensor_descriptor(a, [M, K], [pitch, 1], [128, 128])
        rhs = tl.make_tensor_descriptor(b, [128, K], [pitch, 1], [128, 128])
        for k in range(0, K, 128):
            acc = tl.dot(lhs.load([first, k]), rhs.load([0, k]).T, acc)
    else:
        a, b, pitch = tl.multiple_of(a, 16), tl.multiple_of(b, 16), tl.multiple_of(pitch, 8)
        rows = tl.arange(0, 128)[:, None]
        for k in range(0, K, 128):
            columns = k + tl.arange(0, 128)[None, :]
            left = tl.load(a + (first + rows) * pitch + columns, (first + rows < M) & (columns < K), 0.0)
            acc = tl.dot(left, tl.load(b + rows * pitch + columns, columns < K, 0.0).T, acc)
    return acc


@tegula.jit
def products(jobs, count, DESCRIPTORS: tl.constexpr):
    for index in range(count):
        a, b, c, M, K, pitch = job(jobs, index)
        for first in range(128 * tl.program_id(0), M, 128 * tl.num_programs(0)):
            rows = first + tl.arange(0, 128)[:, None]
            tl.store(c + rows * 128 + tl.arange(0, 128), product(a, b, first, M, K, pitch, DESCRIPTORS), rows < M)


@tegula.jit
def sum_of_products(jobs, count, out, DESCRIPTORS: tl.constexpr):
    """No store lies between the jobs, so the maps change while loads are in flight."""
    total = tl.zeros((128, 128), tl.float32)
    for index in range(count):
        a, b, _, M, K, pitch = job(jobs, index)
        total += product(a, b, 0, M, K, pitch, DESCRIPTORS)
    tl.store(out + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128), total)


def make_jobs(sizes, device):
    """A pitch of zero repeats a row, which no tensor map can do."""
    operands = []
    for M, K, pitch in sizes:
        a, b = (torch.randint(-2, 3, (n * pitch + 512,), device=device).half() for n in (M, 128))
        c = torch.zeros(max(M, 1), 128, device=device)[:M]
        operands.append((a.as_strided((M, K), (pitch, 1)), b.as_strided((128, K), (pitch, 1)), c))
    rows = [[*(x.data_ptr() for x in three), *size] for three, size in zip(operands, sizes, strict=True)]
    return torch.tensor(rows, device=device), operands


def remakes(compiled, target):
    return target.name != "sim:sm_90" or "rewrite_tensor_map" in compiled.asm["thread"]


SIZES = [(130, 72, 80), (5, 0, 8), (0, 64, 64), (20, 520, 520), (20, 64, 0), (300, 8, 8)]


@pytest.mark.parametrize(("descriptors", "num_warps"), [(False, 4), (True, 8)])
def test_jobs_of_different_sizes(target, descriptors, num_warps):
    jobs, operands = make_jobs(SIZES, target.device)
    compiled = products[(2,)](jobs, len(SIZES), descriptors, num_warps=num_warps)
    for a, b, c in operands:
        assert torch.equal(c, a.float() @ b.float().T)
    assert remakes(compiled, target)


@pytest.mark.parametrize("count", [0, 2, len(SIZES)])
def test_maps_change_with_no_store_between(target, count):
    jobs, operands = make_jobs(SIZES, target.device)
    out, want = (torch.zeros(128, 128, device=target.device) for _ in range(2))
    compiled = sum_of_products[(1,)](jobs, count, out, True, num_warps=8)
    for a, b, _ in operands[:count]:
        want[: len(a)] += a[:128].float() @ b.float().T
    assert torch.equal(out, want)
    assert remakes(compiled, target)
