"""When `num_warps` is taken as a hint."""

import pytest
import torch

import tegula
import tegula.language as tl


@tegula.jit
def two_products(q, k, v, out, steps, KEYS: tl.constexpr):
    columns = tl.arange(0, 64)[None, :]
    rows = tl.arange(0, 128)[:, None] * 64 + columns
    total = tl.zeros((128, 64), tl.float32)
    for step in range(steps):
        keys = (step * KEYS + tl.arange(0, KEYS))[:, None] * 64 + columns
        scores = tl.dot(tl.load(q + rows), tl.load(k + keys).T)
        total = tl.dot(scores.to(tl.float16), tl.load(v + keys), total)
    tl.store(out + rows, total)


@pytest.mark.parametrize(("keys", "options", "groups"), [(64, {}, 1), (128, {}, 2), (128, {"maxnreg": 255}, 1)])
def test_second_warp_group_joins_only_where_one_would_spill(keys, options, groups, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_90")
    monkeypatch.delenv("TEGULA_ASSEMBLE", raising=False)  # ptxas complains of the spills that maxnreg brings back.
    q, k, v = (torch.randint(-1, 2, (rows, 64)).half() for rows in (128, 256, 256))
    out = torch.zeros(128, 64)
    kernel = two_products[(1,)](q, k, v, out, 256 // keys, keys, num_warps=4, **options)
    assert torch.equal(out, q.float() @ k.float().T @ v.float())
    assert (kernel.metadata.num_warps - 1) // 4 == groups  # Beside a producer of one warp or four.
