"""Kernels from the training and serving of language models: plain Triton 3.6, tuned for no particular compiler."""

import triton
import triton.language as tl
from kernels import grouped_tile

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def load_rows(base, rows, pitch, count, D: tl.constexpr):
    return tl.load(base + rows[:, None] * pitch + tl.arange(0, D)[None, :], mask=rows[:, None] < count, other=0.0)


@triton.jit
def store_rows(base, rows, pitch, count, tile):
    tl.store(base + rows[:, None] * pitch + tl.arange(0, tile.shape[1])[None, :], tile, mask=rows[:, None] < count)


@triton.jit
def attention_delta(out, dout, delta, seq, heads, D: tl.constexpr, BLOCK: tl.constexpr):
    """delta[batch, head, m] = out[batch, m, head] . dout[batch, m, head]"""
    head, batch = tl.program_id(1), tl.program_id(2).to(tl.int64)
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = (batch * seq * heads + head) * D
    products = load_rows(out + at, m, heads * D, seq, D).to(tl.float32) * load_rows(dout + at, m, heads * D, seq, D)
    tl.store(delta + (batch * heads + head) * seq + m, tl.sum(products, axis=1), mask=m < seq)


@triton.jit
def key_gradients(
    dk, dv, keys, values, n, q, dout, lse, delta, first, last, seq, heads, scale,
    D: tl.constexpr, STEP: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    for start in range(first, last, STEP):
        m = start + tl.arange(0, STEP)
        queries = load_rows(q, m, 3 * heads * D, seq, D)
        upstream = load_rows(dout, m, heads * D, seq, D)
        top = tl.load(lse + m, mask=m < seq, other=0.0) * LOG2_E
        p = tl.exp2(tl.dot(keys, tl.trans(queries)) * (scale * LOG2_E) - top[None, :])
        if DIAGONAL:
            p = tl.where(m[None, :] >= n[:, None], p, 0.0)
        dv = tl.dot(p.to(upstream.dtype), upstream, dv)
        dp = tl.dot(values, tl.trans(upstream))
        ds = p * (dp - tl.load(delta + m, mask=m < seq, other=0.0)[None, :])
        dk = tl.dot(ds.to(queries.dtype), queries, dk)
    return dk, dv


@triton.jit
def query_gradients(
    dq, queries, upstream, top, shift, m, k, v, first, last, seq, heads, scale,
    D: tl.constexpr, STEP: tl.constexpr, DIAGONAL: tl.constexpr,
):  # fmt: skip
    for start in range(first, last, STEP):
        n = start + tl.arange(0, STEP)
        keys = load_rows(k, n, 3 * heads * D, seq, D)
        values = load_rows(v, n, 3 * heads * D, seq, D)
        p = tl.exp2(tl.dot(queries, tl.trans(keys)) * (scale * LOG2_E) - top[:, None])
        if DIAGONAL:
            p = tl.where(m[:, None] >= n[None, :], p, 0.0)
        ds = p * (tl.dot(upstream, tl.trans(values)) - shift[:, None])
        dq = tl.dot(ds.to(keys.dtype), keys, dq)
    return dq


@triton.jit
def attention_backward(
    qkv, dout, lse, delta, dqkv, seq, heads, scale, D: tl.constexpr, BLOCK: tl.constexpr, STEP: tl.constexpr
):
    """The gradients of causal attention. A program owns BLOCK positions, first as keys and then as queries.

    qkv and dqkv are [batch, seq, 3, heads, D], dout is [batch, seq, heads, D], lse and delta are [batch, heads, seq].
    """
    first, head, batch = tl.program_id(0) * BLOCK, tl.program_id(1), tl.program_id(2).to(tl.int64)
    width = heads * D
    at = batch * seq * 3 * width + head * D
    q, k, v = qkv + at, qkv + at + width, qkv + at + 2 * width
    dout += batch * seq * width + head * D
    lse += (batch * heads + head) * seq
    delta += (batch * heads + head) * seq
    own = first + tl.arange(0, BLOCK)

    keys = load_rows(k, own, 3 * width, seq, D)
    values = load_rows(v, own, 3 * width, seq, D)
    dk = tl.zeros((BLOCK, D), tl.float32)
    dv = tl.zeros((BLOCK, D), tl.float32)
    dk, dv = key_gradients(
        dk, dv, keys, values, own, q, dout, lse, delta, first, first + BLOCK, seq, heads, scale, D, STEP, True
    )
    dk, dv = key_gradients(
        dk, dv, keys, values, own, q, dout, lse, delta, first + BLOCK, seq, seq, heads, scale, D, STEP, False
    )
    store_rows(dqkv + at + width, own, 3 * width, seq, dk * scale)
    store_rows(dqkv + at + 2 * width, own, 3 * width, seq, dv)

    queries = load_rows(q, own, 3 * width, seq, D)
    upstream = load_rows(dout, own, width, seq, D)
    top = tl.load(lse + own, mask=own < seq, other=0.0) * LOG2_E
    shift = tl.load(delta + own, mask=own < seq, other=0.0)
    dq = tl.zeros((BLOCK, D), tl.float32)
    dq = query_gradients(dq, queries, upstream, top, shift, own, k, v, 0, first, seq, heads, scale, D, STEP, False)
    dq = query_gradients(
        dq, queries, upstream, top, shift, own, k, v, first, first + BLOCK, seq, heads, scale, D, STEP, True
    )
    store_rows(dqkv + at, own, 3 * width, seq, dq * scale)


@triton.jit
def softmax_step(scores, values, acc, top, total):
    """Folds one block of base-2 scores into a running softmax(scores) @ values."""
    new_top = tl.maximum(top, tl.max(scores, axis=1))
    p = tl.exp2(scores - new_top[:, None])
    fade = tl.exp2(top - new_top)
    acc = tl.dot(p.to(values.dtype), values, acc * fade[:, None])
    return acc, new_top, total * fade + tl.sum(p, axis=1)


@triton.jit
def varlen_attention(q, k, v, out, starts, pitch, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """Causal attention over sequences that lie end to end in [tokens, heads, D]; the grid covers the longest."""
    first, head, sequence = tl.program_id(0) * BM, tl.program_id(1), tl.program_id(2)
    start = tl.load(starts + sequence)
    length = tl.load(starts + sequence + 1) - start
    if first >= length:
        return
    at = start.to(tl.int64) * pitch + head * D
    m = first + tl.arange(0, BM)
    queries = load_rows(q + at, m, pitch, length, D)
    acc = tl.zeros((BM, D), tl.float32)
    top = tl.full((BM,), -float("inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    for position in range(0, tl.minimum(first + BM, length), BN):
        n = position + tl.arange(0, BN)
        scores = tl.dot(queries, tl.trans(load_rows(k + at, n, pitch, length, D))) * (scale * LOG2_E)
        scores = tl.where(m[:, None] >= n[None, :], scores, -float("inf"))
        acc, top, total = softmax_step(scores, load_rows(v + at, n, pitch, length, D), acc, top, total)
    store_rows(out + at, m, pitch, length, acc / total[:, None])


@triton.jit
def paged_attention(
    q, k_cache, v_cache, out, tables, lengths, table_pitch, scale,
    KV_HEADS: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr, BN: tl.constexpr,
):  # fmt: skip
    """One new token per sequence against caches of [pages, PAGE, KV_HEADS, D]. GROUP query heads share a key head."""
    sequence, head = tl.program_id(0), tl.program_id(1)
    length = tl.load(lengths + sequence)
    ROWS: tl.constexpr = max(16, triton.next_power_of_2(GROUP))
    g, d = tl.arange(0, ROWS), tl.arange(0, D)
    at = (sequence * KV_HEADS + head) * GROUP * D
    queries = load_rows(q + at, g, D, GROUP, D)
    acc = tl.zeros((ROWS, D), tl.float32)
    top = tl.full((ROWS,), -float("inf"), tl.float32)
    total = tl.zeros((ROWS,), tl.float32)
    for position in range(0, length, BN):
        n = position + tl.arange(0, BN)
        inside = n < length
        page = tl.load(tables + sequence * table_pitch + n // PAGE, mask=inside, other=0).to(tl.int64)
        cached = ((page * PAGE + n % PAGE) * KV_HEADS + head)[:, None] * D + d[None, :]
        keys = tl.load(k_cache + cached, mask=inside[:, None], other=0.0)
        values = tl.load(v_cache + cached, mask=inside[:, None], other=0.0)
        scores = tl.where(inside[None, :], tl.dot(queries, tl.trans(keys)) * (scale * LOG2_E), -float("inf"))
        acc, top, total = softmax_step(scores, values, acc, top, total)
    store_rows(out + at, g, D, GROUP, acc / total[:, None])


@triton.jit
def expert_matmul(
    x, weights, gates, out, choices, experts, blocks, count, N, K,
    TOP: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """out[c] = gates[c] * x[c // TOP] @ weights[expert of c].T, for each of the `count` choices that tokens made.

    `choices` lists them by expert, in `blocks` blocks of BM that are padded with `count`; `experts` has one per block.
    """
    block, tile_n = grouped_tile(tl.program_id(0), blocks, tl.cdiv(N, BN), 8)
    choice = tl.load(choices + block * BM + tl.arange(0, BM))
    real = choice < count
    expert = tl.load(experts + block).to(tl.int64)
    n = tile_n * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    px = x + (choice // TOP)[:, None] * K + k[None, :]
    pw = weights + expert * N * K + (n % N)[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        rows = tl.load(px, mask=real[:, None] & (k[None, :] < K - start), other=0.0)
        acc = tl.dot(rows, tl.load(pw, mask=k[:, None] < K - start, other=0.0), acc)
        px += BK
        pw += BK
    acc *= tl.load(gates + choice, mask=real, other=0.0)[:, None]
    tl.store(out + choice[:, None] * N + n[None, :], acc, mask=real[:, None] & (n[None, :] < N))


@triton.jit
def int4_matmul(
    a, packed, scales, zeros, out, M, N, K, GROUP: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """out = a @ ((w - zeros) * scales). A word of `packed` holds eight rows of w, and GROUP rows share a scale.

    K is a multiple of GROUP, and GROUP of BK.
    """
    tile_m, tile_n = grouped_tile(tl.program_id(0), tl.cdiv(M, BM), tl.cdiv(N, BN), 8)
    m = tile_m * BM + tl.arange(0, BM)
    n = tile_n * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    pa = a + m[:, None] * K + k[None, :]
    pw = packed + (k // 8)[:, None] * N + n[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        scale = tl.load(scales + start // GROUP * N + n, mask=n < N, other=0.0)
        zero = tl.load(zeros + start // GROUP * N + n, mask=n < N, other=0.0)
        w = (tl.load(pw, mask=n[None, :] < N, other=0) >> (k % 8 * 4)[:, None]) & 15
        b = (w.to(scale.dtype) - zero[None, :]) * scale[None, :]
        acc = tl.dot(tl.load(pa, mask=m[:, None] < M, other=0.0), b, acc)
        pa += BK
        pw += BK // 8 * N
    tl.store(out + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))
