"""`flex_attention`, for which Inductor generates Triton only on a GPU."""

import contextlib
import importlib
import inspect

import pytest
import torch
from against_eager import outcome
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


@pytest.fixture(params=[pytest.param("sim:sm_90", marks=pytest.mark.slow), "cuda"])
def device(request, monkeypatch):
    """For the simulator, Inductor is talked into giving host tensors the templates and tile sizes of an H100."""
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    from torch._inductor import choices, config

    monkeypatch.setenv("TEGULA_TARGET", request.param)
    lowering = inspect.unwrap(importlib.import_module("torch._inductor.kernel.flex.flex_attention").flex_attention)
    front = inspect.getmodule(flex_attention)
    for function in (lowering, front._apply_kernel_options):
        constants = tuple("nowhere" if constant == "cpu" else constant for constant in function.__code__.co_consts)
        monkeypatch.setattr(function, "__code__", function.__code__.replace(co_consts=constants))
    monkeypatch.setattr(front, "_validate_device", lambda *tensors: None)
    monkeypatch.setattr(choices, "CPUConfigHeuristic", choices.CUDAConfigHeuristic)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
    request.addfinalizer((aligned := contextlib.ExitStack()).close)
    aligned.enter_context(config.patch(assume_aligned_inputs=True))
    return "cpu"


def causal(batch, head, row, column):
    return row >= column


def window(batch, head, row, column):
    return ((row - column).abs() < 100) | (column < 8)


def soft_cap(score, batch, head, row, column):
    return (score / 20).tanh() * 20


def assert_attends(device, queries, keys, width, dtype, mask=None, score=None, key_heads=2, leaves=(), backward=True):
    """Against the unfused form in float32, to within a few roundings of the low precision."""
    batch = 1 if device == "cpu" else 3
    shapes = (batch, 2, queries, width), (batch, key_heads, keys, width), (batch, key_heads, keys, width)
    inputs = [torch.randn(shape, device=device).to(dtype).requires_grad_(backward) for shape in shapes]
    blocks = mask and create_block_mask(mask, None, None, queries, keys, device)

    def attend(q, k, v):
        return flex_attention(q, k, v, score, blocks, enable_gqa=key_heads != 2)

    def reference(q, k, v):
        k, v = (x.float().repeat_interleave(2 // key_heads, 1) for x in (k, v))
        at = torch.meshgrid(*(torch.arange(size, device=device) for size in (batch, 2, queries, keys)), indexing="ij")
        scores = q.float() @ k.mT * width**-0.5
        scores = score(scores, *at) if score else scores
        return ((scores.masked_fill(~mask(*at), -torch.inf) if mask else scores).softmax(-1) @ v).to(dtype)

    got, wanted = outcome(torch.compile(attend, fullgraph=True), inputs, leaves), outcome(reference, inputs, leaves)
    tolerance = {torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}[dtype]
    torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance)


CASES = {
    "causal_64": (384, 384, 64, torch.bfloat16, causal),
    "causal_128": (384, 384, 128, torch.float16, causal),
    "ragged_window": (233, 477, 64, torch.float16, window, soft_cap),
    "grouped_heads": (384, 384, 128, torch.bfloat16, window, None, 1),
    "float32_and_odd_width": (128, 150, 40, torch.float32),
}


@pytest.mark.parametrize("name", CASES)
def test_forward_and_backward(name, device, launched):
    assert_attends(device, *CASES[name])
    assert sum(kernel.heuristic_type.name == "TEMPLATE" for kernel in launched) == 2


def test_learned_bias_gets_its_gradient(device, launched):
    bias = torch.randn(2, 256, 256, device=device, requires_grad=True)

    def add_bias(score, batch, head, row, column):
        return score + bias[head, row, column]

    assert_attends(device, 256, 256, 64, torch.float16, causal, add_bias, leaves=[bias])
    assert launched


def test_decoding(cuda, launched):
    assert_attends(cuda, 1, 2000, 128, torch.float16, key_heads=1, backward=False)
    assert any("SPLIT_KV" in kernel.fn.src for kernel in launched)
