"""Programs share the packed operands of their dots. Small whole numbers keep every product exact."""

import random

import pytest
import torch

import tegula
import tegula.language as tl


def whole_numbers(*shape, dtype=torch.float32):
    return torch.randint(-4, 5, shape).to(dtype)


@tegula.jit
def matmul(a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    for tile in range(tl.program_id(0), tl.cdiv(M, BM) * tl.cdiv(N, BN), tl.num_programs(0)):
        m = (tile % tl.cdiv(M, BM) * BM + tl.arange(0, BM))[:, None]
        n = (tile // tl.cdiv(M, BM) * BN + tl.arange(0, BN))[None, :]
        sums = tl.zeros((BM, BN), tl.float32)
        for start in range(0, K, BK):
            k = start + tl.arange(0, BK)
            left = tl.load(a + m * a_m + k[None, :] * a_k, (m < M) & (k[None, :] < K), 0.0)
            sums += tl.dot(left, tl.load(b + k[:, None] * b_k + n * b_n, (n < N) & (k[:, None] < K), 0.0))
        tl.store(c + m * N + n, sums, (m < M) & (n < N))


@pytest.mark.parametrize("seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 80))])
def test_random_products_follow_their_inputs_from_launch_to_launch(seed):
    draw = random.Random(seed)
    tiles = draw.choice([16, 32, 64, 70]), draw.choice([16, 40, 64, 128]), draw.choice([8, 16, 24, 32, 64])
    dtype = draw.choice([torch.float32, torch.float16, torch.bfloat16])
    m, n, k = (draw.randrange(16, 400) | 1 for _ in range(3))
    a = whole_numbers(k, m, dtype=dtype).T if draw.random() < 0.5 else whole_numbers(m, k, dtype=dtype)
    b = whole_numbers(n, k, dtype=dtype).T if draw.random() < 0.5 else whole_numbers(k, n, dtype=dtype)
    for programs in (1, 500, 3, 500):
        a.copy_(whole_numbers(m, k))
        b.copy_(whole_numbers(k, n))
        c = torch.empty(m, n)
        matmul[(programs,)](a, b, c, m, n, k, *a.stride(), *b.stride(), *tiles)
        assert torch.equal(c, a.float() @ b.float())


@pytest.mark.parametrize(("m", "k"), [(64, 1 << 15), (1024, 2304)], ids=["many keys", "many bytes"])
def test_more_operands_than_the_cache_holds(m, k):
    a, b, c = whole_numbers(m, k), whole_numbers(k, 128), torch.empty(m, 128)
    for _ in range(2):
        matmul[(1,)](a, b, c, m, 128, k, *a.stride(), *b.stride(), 64, 64, 16)
        assert torch.equal(c, a @ b)


@tegula.jit
def sum_while_changing(a, b, changed, c, steps, ATOMIC: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    sums = tl.zeros((32, 32), tl.float32)
    for step in range(steps):
        sums += tl.dot(tl.load(a + at), tl.load(b + at))
        if step % 4 == 3:
            if ATOMIC:
                tl.atomic_add(changed + 1023, 1.0)
            else:
                tl.store(changed + 1023, tl.load(changed + 1023) + 1)
    tl.store(c + at, sums)


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("changed", range(3))
def test_a_program_sees_its_own_writes(changed, atomic):
    arrays, c = whole_numbers(3, 32, 32), torch.empty(32, 32)
    model, expected = arrays.clone(), torch.zeros(32, 32)
    for _ in range(3):
        expected += 4 * model[0] @ model[1]
        model[changed, -1, -1] += 1
    sum_while_changing[(1,)](*arrays[:2], arrays[changed], c, 12, atomic)
    assert torch.equal(c, expected)


@tegula.jit
def gated_rows(a, gate, b, live, c):
    m, k = tl.arange(0, 128)[:, None], tl.arange(0, 32)
    at, square = m * 32 + k[None, :], k[:, None] * 32 + k[None, :]
    rows, out = tl.load(live + tl.program_id(0)), c + tl.program_id(0) * 2 * 128 * 32 + at
    shared = tl.load(a + at)
    tl.store(out + 128 * 32, tl.dot(shared * tl.load(gate + at), tl.load(b + square)), m < rows)
    tl.store(out, shared, m < rows)


def test_an_operand_that_one_program_needed_in_part_does_not_serve_another():
    live = torch.tensor([1, 2, 3, 128, 5, 100] * 16, dtype=torch.int32)
    a, gate, b, c = whole_numbers(128, 32), whole_numbers(128, 32), whole_numbers(32, 32), torch.zeros(96, 2, 128, 32)
    gated_rows[(96,)](a, gate, b, live, c)
    inside = torch.arange(128)[:, None] < live[:, None, None]
    assert torch.equal(c[:, 1], torch.where(inside, (a * gate) @ b, 0))
