"""The workloads of model_kernels.py, which compare.py reports as the family "model"."""

from functools import cache, partial
from itertools import accumulate

import model_kernels as kernels
import torch
import torch.nn.functional as F
import triton
from torch.nn.attention import SDPBackend, sdpa_kernel
from workloads import Workload, bf16, configs, f16, fenced


def offsets(lengths, device):
    return torch.tensor([0, *accumulate(lengths)], device=device, dtype=torch.int32)


def spread(count, shortest, longest):
    """The same lengths in every process, evenly spread and in no order."""
    return torch.randint(shortest, longest + 1, (count,), generator=torch.Generator().manual_seed(0)).tolist()


def attend_each(q, k, v, q_lengths, k_lengths, causal):
    """Attention in float32 over sequences that lie end to end in [tokens, heads, dim]."""
    sequences = zip(q.split(q_lengths), k.split(k_lengths), v.split(k_lengths), strict=True)
    by_head = ([x.float().transpose(0, 1)[None] for x in sequence] for sequence in sequences)
    return torch.cat([F.scaled_dot_product_attention(*x, is_causal=causal)[0].transpose(0, 1) for x in by_head])


def flash_attention(q, k, v, q_lengths, k_lengths, causal):
    """A call that computes `attend_each` with PyTorch's copy of FlashAttention."""
    lengths = offsets(q_lengths, q.device), offsets(k_lengths, q.device), max(q_lengths), max(k_lengths)
    return lambda: torch.ops.aten._flash_attention_forward(q, k, v, *lengths, 0.0, causal, False)[0]


@torch.no_grad()
def log_sum_exp(q, k, causal):
    """What a forward pass over [batch, heads, seq, dim] leaves for the backward one."""
    seq, dim = q.shape[2:]
    hidden = torch.full((seq, seq), -torch.inf if causal else 0.0, device=q.device).triu(1)
    heads = zip(q.flatten(0, 1), k.flatten(0, 1), strict=True)
    return torch.stack([(x @ y.T * dim**-0.5 + hidden).logsumexp(1) for x, y in heads])


def attention_backward(device, batch, heads, seq, dim, dtype):
    qkv = torch.randn(batch, seq, 3, heads, dim, device=device, dtype=dtype)
    dout = torch.randn(batch, seq, heads, dim, device=device, dtype=dtype)
    dqkv = fenced(batch, seq, 3 * heads * dim, like=qkv)

    def forward(dtype):
        inputs = [x.to(dtype).transpose(1, 2).contiguous().requires_grad_() for x in qkv.unbind(2)]
        return F.scaled_dot_product_attention(*inputs, is_causal=True), inputs

    exact, exact_inputs = forward(torch.float32)
    out = exact.detach().transpose(1, 2).to(dtype).contiguous()
    lse = log_sum_exp(*exact_inputs[:2], causal=True)
    delta = torch.empty_like(lse)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if device == "cuda" else SDPBackend.FLASH_ATTENTION):
        theirs, their_inputs = forward(dtype)
    their_dout = dout.transpose(1, 2).contiguous()

    def launch(**c):
        kernels.attention_delta[triton.cdiv(seq, 64), heads, batch](out, dout, delta, seq, heads, dim, 64)
        grid = triton.cdiv(seq, c["BLOCK"]), heads, batch
        kernels.attention_backward[grid](qkv, dout, lse, delta, dqkv, seq, heads, dim**-0.5, dim, **c)

    def expected():
        gradients = torch.autograd.grad(exact, exact_inputs, dout.transpose(1, 2).float(), retain_graph=True)
        return torch.stack([x.transpose(1, 2) for x in gradients], 2).flatten(2)

    return Workload(
        dout,
        dqkv,
        launch,
        configs("BLOCK STEP num_warps num_stages", (128, 64, 8, 3), (128, 32, 8, 3), (64, 64, 4, 2)),
        lambda: torch.autograd.grad(theirs, their_inputs, their_dout, retain_graph=True),
        expected,
        flops=5 * batch * heads * seq * seq * dim,
        slack=2,  # the forward result, the probabilities and their gradients are each rounded
    )


def varlen_attention(device, lengths, heads, dim, dtype):
    q, k, v = (torch.randn(sum(lengths), heads, dim, device=device, dtype=dtype) for _ in range(3))
    out, starts = fenced(*q.shape, like=q), offsets(lengths, device)

    def launch(**c):
        grid = triton.cdiv(max(lengths), c["BM"]), heads, len(lengths)
        kernels.varlen_attention[grid](q, k, v, out, starts, q.stride(0), dim**-0.5, dim, **c)

    return Workload(
        k,
        out,
        launch,
        configs("BM BN num_warps num_stages", (64, 64, 4, 3), (128, 64, 8, 3), (128, 128, 8, 3)),
        flash_attention(q, k, v, lengths, lengths, causal=True),
        lambda: attend_each(q, k, v, lengths, lengths, causal=True),
        flops=2 * heads * dim * sum(length**2 for length in lengths),
    )


def paged_attention(device, lengths, kv_heads, group, dim, page, dtype):
    """The library reads a copy of the cache that is not paged."""
    batch, pages = len(lengths), triton.cdiv(max(lengths), page)
    q = torch.randn(batch, kv_heads, group, dim, device=device, dtype=dtype)
    caches = [torch.randn(batch * pages, page, kv_heads, dim, device=device, dtype=dtype) for _ in range(2)]
    tables = torch.randperm(batch * pages, device=device).int().view(batch, pages)
    counts = torch.tensor(lengths, device=device, dtype=torch.int32)
    out = fenced(*q.shape, like=q)
    cached = torch.arange(pages * page, device=device) < counts[:, None]
    k, v = (x[tables].flatten(1, 2)[cached] for x in caches)

    def launch(**c):
        shape = kv_heads, group, dim, page
        kernels.paged_attention[batch, kv_heads](q, *caches, out, tables, counts, pages, dim**-0.5, *shape, **c)

    def unpaged():
        """The heads of a group become the rows of one query."""
        return q.transpose(1, 2).flatten(0, 1).contiguous(), k, v, [group] * batch, lengths

    return Workload(
        q,
        out,
        launch,
        configs("BN num_warps num_stages", (32, 2, 4), (64, 4, 3), (128, 4, 3)),
        flash_attention(*unpaged(), causal=False),
        lambda: attend_each(*unpaged(), causal=False).unflatten(0, (batch, group)).transpose(1, 2),
        traffic=2 * (k.nbytes + q.nbytes),
    )


def expert_matmul(device, tokens, experts, top, N, K, dtype):
    """The library gathers the rows and multiplies them; it neither applies the gates nor scatters."""
    x = torch.randn(tokens, K, device=device, dtype=dtype)
    weights = torch.randn(experts, N, K, device=device, dtype=dtype)
    routing = torch.rand(tokens, experts, generator=torch.Generator().manual_seed(0)).topk(top)
    gates, chosen = (tensor.flatten().to(device) for tensor in routing)
    count, order = tokens * top, chosen.argsort(stable=True)
    sizes = routing.indices.flatten().bincount(minlength=experts).tolist()
    rows, ends = order // top, offsets(sizes, device)[1:].clone()
    out = fenced(count, N, like=x)

    @cache
    def blocks(size):
        choices = torch.cat([F.pad(part, (0, -len(part) % size), value=count) for part in order.split(sizes)])
        return choices.int(), chosen[choices[::size]].int()

    def launch(**c):
        choices, owners = blocks(c["BM"])
        grid = (len(owners) * triton.cdiv(N, c["BN"]),)
        kernels.expert_matmul[grid](x, weights, gates, out, choices, owners, len(owners), count, N, K, top, **c)

    def expected():
        products = [x[part].double() @ w.double().T for part, w in zip(rows.split(sizes), weights, strict=True)]
        return torch.cat(products)[order.argsort()] * gates[:, None]

    tiles = configs("BM BN BK num_warps num_stages", (128, 256, 64, 8, 4), (128, 128, 64, 4, 3), (64, 128, 64, 4, 4))
    for tile in tiles:
        blocks(tile["BM"])  # routing is no part of a first call's time
    return Workload(
        x, out, launch, tiles, lambda: torch._grouped_mm(x[rows], weights.mT, ends), expected, flops=2 * count * N * K
    )


def int4_matmul(device, M, N, K, group, dtype):
    """The library multiplies by weights that were dequantised beforehand."""
    a = torch.randn(M, K, device=device, dtype=dtype)
    packed = torch.randint(-(2**31), 2**31, (K // 8, N), device=device).int()
    scales = (torch.rand(K // group, N, device=device) / 8 + 1 / 16).to(dtype)
    zeros = torch.randint(6, 10, (K // group, N), device=device).to(dtype)
    w = packed[:, None] >> torch.arange(0, 32, 4, device=device, dtype=torch.int32)[:, None] & 15
    b = ((w.view(-1, group, N).to(dtype) - zeros[:, None]) * scales[:, None]).view(K, N)
    out = fenced(M, N, like=a)

    def launch(**c):
        grid = (triton.cdiv(M, c["BM"]) * triton.cdiv(N, c["BN"]),)
        kernels.int4_matmul[grid](a, packed, scales, zeros, out, M, N, K, group, **c)

    few_rows = (16, 32, 128, 2, 4), (16, 64, 128, 4, 4), (16, 128, 64, 4, 3)
    many_rows = (128, 128, 64, 8, 3), (256, 128, 64, 8, 3), (128, 128, 64, 4, 3)
    tiles = configs("BM BN BK num_warps num_stages", *(few_rows if M <= 16 else many_rows))
    return Workload(a, out, launch, tiles, lambda: a @ b, lambda: a.double() @ b.double(), flops=2 * M * N * K)


MODEL_WORKLOADS = {
    "cuda": {
        "model-backward": partial(attention_backward, batch=2, heads=16, seq=4096, dim=128, dtype=bf16),
        "model-varlen": partial(varlen_attention, lengths=spread(16, 100, 4096), heads=16, dim=128, dtype=bf16),
        "model-paged": partial(
            paged_attention, lengths=spread(128, 256, 3072), kv_heads=8, group=4, dim=128, page=16, dtype=bf16
        ),
        "model-experts": partial(expert_matmul, tokens=4096, experts=16, top=4, N=4096, K=4096, dtype=bf16),
        "model-int4": partial(int4_matmul, M=2048, N=8192, K=4096, group=128, dtype=f16),
        "model-int4-decode": partial(int4_matmul, M=16, N=28672, K=8192, group=128, dtype=f16),
    },
    "cpu": {},
}
