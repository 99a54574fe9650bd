"""`flex_attention`, for which Inductor generates Triton only on a GPU."""

import pytest
import torch
from against_eager import outcome
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


def causal(batch, head, row, column):
    return row >= column


def window(batch, head, row, column):
    return ((row - column).abs() < 100) | (column < 8)


def soft_cap(score, batch, head, row, column):
    return (score / 20).tanh() * 20


def assert_attends(queries, keys, width, dtype, mask=None, score=None, key_heads=4, leaves=(), backward=True):
    """Against the unfused form in float32, to within a few roundings of the low precision."""
    shapes = (2, 4, queries, width), (2, key_heads, keys, width), (2, key_heads, keys, width)
    inputs = [torch.randn(shape, device="cuda").to(dtype).requires_grad_(backward) for shape in shapes]
    blocks = mask and create_block_mask(mask, None, None, queries, keys)

    def attend(q, k, v):
        return flex_attention(q, k, v, score, blocks, enable_gqa=key_heads != 4)

    def reference(q, k, v):
        k, v = (x.float().repeat_interleave(4 // key_heads, 1) for x in (k, v))
        at = torch.meshgrid(*(torch.arange(size, device="cuda") for size in (2, 4, queries, keys)), indexing="ij")
        scores = q.float() @ k.mT * width**-0.5
        scores = score(scores, *at) if score else scores
        return ((scores.masked_fill(~mask(*at), -torch.inf) if mask else scores).softmax(-1) @ v).to(dtype)

    got, wanted = outcome(torch.compile(attend, fullgraph=True), inputs, leaves), outcome(reference, inputs, leaves)
    tolerance = {torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}[dtype]
    torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance)


CASES = {
    "causal_64": (1024, 1024, 64, torch.bfloat16, causal),
    "causal_128": (1024, 1024, 128, torch.float16, causal),
    "ragged_window": (333, 777, 64, torch.float16, window, soft_cap),
    "grouped_heads": (512, 512, 128, torch.bfloat16, window, None, 2),
    "float32_and_odd_width": (256, 300, 40, torch.float32),
}


@pytest.mark.parametrize("name", CASES)
def test_forward_and_backward(name, cuda, launched):
    assert_attends(*CASES[name])
    assert sum(kernel.heuristic_type.name == "TEMPLATE" for kernel in launched) == 2


def test_learned_bias_gets_its_gradient(cuda, launched):
    bias = torch.randn(4, 256, 256, device=cuda, requires_grad=True)

    def add_bias(score, batch, head, row, column):
        return score + bias[head, row, column]

    assert_attends(256, 256, 64, torch.float16, causal, add_bias, leaves=[bias])
    assert launched


def test_decoding(cuda, launched):
    assert_attends(1, 2000, 128, torch.float16, key_heads=1, backward=False)
    assert any("SPLIT_KV" in kernel.fn.src for kernel in launched)
