"""The kernels of test_launch_layer.py, which Python imports and the C API reads as a file."""

import tegula
import tegula.language as tl

BLOCKS = [tegula.Config({"BLOCK": size}) for size in (16, 32, 64)]


@tegula.jit
def fill(out, value, n=8, BLOCK: tl.constexpr = 8):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, value, mask=i < n)


@tegula.jit
def typed(out: "*fp32", narrow: "i8" = 0, wide: "i32" = 0):  # noqa: F722, F821
    tl.store(out, narrow + wide)


@tegula.jit
def halfway(out, n, m):
    tl.store(out, (n - 2) // 2 + 0 * m)


@tegula.jit
def row_sums(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + i, i < n, 0.0)
    tl.store(out + tl.program_id(0), tl.sum(row * row))


@tegula.jit
def add_one(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


@tegula.autotune(BLOCKS, ["n"])
@tegula.jit
def increment(x, n, BLOCK: tl.constexpr):
    add_one(x, n, BLOCK)


@tegula.autotune(BLOCKS, ["n"])
@tegula.jit
def increment_through_table(table, n, BLOCK: tl.constexpr):
    add_one(tl.load(table).to(tl.pointer_type(tl.float32)), n, BLOCK)


@tegula.autotune(BLOCKS, ["n"])
@tegula.jit
def increment_at_distance(base, distance, n, BLOCK: tl.constexpr):
    add_one(base + distance, n, BLOCK)


@tegula.autotune(BLOCKS, ["n"])
@tegula.jit
def take_tickets(table, out, n, BLOCK: tl.constexpr):
    ticket = tl.atomic_add(tl.load(table).to(tl.pointer_type(tl.int32)), 1)
    tl.store(out + ticket, 1)


@tegula.autotune(BLOCKS, ["n"], restore_value=["counter"])
@tegula.jit
def take_declared_tickets(table, counter, out, n, BLOCK: tl.constexpr):
    ticket = tl.atomic_add(tl.load(table).to(tl.pointer_type(tl.int32)), 1)
    tl.store(out + ticket, tl.load(out + ticket) + 1)


@tegula.autotune(BLOCKS, ["n"], reset_to_zero=["total"])
@tegula.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + i, i < n, 0.0)))


@tegula.autotune(BLOCKS, ["n"])
@tegula.jit
def mark_own_place(out, n, BLOCK: tl.constexpr):
    tl.store(out + BLOCK, 1)


@tegula.autotune([tegula.Config({"TURNS": turns}) for turns in (200_000, 1)], [])
@tegula.jit
def spin(x, LEAST: tl.constexpr, TURNS: tl.constexpr):
    tl.static_assert(TURNS >= LEAST)
    for _ in range(TURNS):
        tl.atomic_add(x, 1)


@tegula.autotune(BLOCKS, ["n"], {"perf_model": lambda n, BLOCK, **others: abs(BLOCK - n), "top_k": 2})
@tegula.jit
def modelled(x, n, BLOCK: tl.constexpr):
    add_one(x, n, BLOCK)
