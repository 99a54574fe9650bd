"""Inductor compiles before any launch, and its kernels still get plans that suit their grids."""

import os

import pytest
import torch
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers

from tegula import _native


def compile_for_hopper(kernel, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(triton_helpers, "set_driver_to_gpu", lambda: None)
        card = kernel.device_props._replace(type="cuda", cc=90, warp_size=32, multi_processor_count=132)
        patch.setattr(kernel, "device_props", card)
        return kernel._precompile_config(kernel.launchers[0].config).kernel


@pytest.mark.parametrize("dynamic", [False, True])
def test_static_sizes_spare_a_generated_kernel_its_guards(dynamic, launched, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "cpu")
    x, bias = torch.randn(1000, 48), torch.randn(48)
    assert torch.equal(torch.compile(torch.add, dynamic=dynamic)(x, bias), x + bias)
    facts = compile_for_hopper(launched[0], monkeypatch).metadata
    programs = triton.cdiv(x.numel(), launched[0].launchers[0].config.kwargs["XBLOCK"])
    assert getattr(facts, "only_grid", None) == (None if dynamic else (programs, 1, 1))
    assert facts.has_guarded_variant == dynamic


@triton.jit
def double(x, out):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, 2 * tl.load(x + i))


def test_a_hand_written_kernel_is_planned_again_for_its_launches(device, launched):
    if device == "cpu" and os.environ["TEGULA_TARGET"] != "sim:sm_90":
        pytest.skip("only an NVIDIA GPU's plans depend on the grid")

    @torch.compile(fullgraph=True)
    def function(x):
        out = torch.empty_like(x)
        double[(len(x) // 32,)](x, out)
        return out

    x = torch.randn(32 << 14, device=device)
    for _ in range(2):
        assert torch.equal(function(x), 2 * x)
        _native.await_background()
    assert launched[0].compile_results[0].kernel.module.states()[:2] == ["loaded", "loaded"]
