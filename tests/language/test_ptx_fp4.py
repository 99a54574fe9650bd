"""Inline PTX that converts 4-bit floats. Only cards after Hopper have it, so the host's targets stand in."""

import math

import pytest
import torch

import tegula
import tegula.language as tl

VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@pytest.fixture(autouse=True, params=["cpu", "interpreter"])
def _on_host(request, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", request.param)


def test_every_pair_becomes_two_halves():
    @tegula.jit
    def decode(out):
        code: tl.constexpr = "{ .reg .b8 p, x, y, z; mov.b32 {p, x, y, z}, $1; cvt.rn.f16x2.e2m1x2 $0, p; }"
        pairs = tl.arange(0, 256)
        tl.store(out + pairs, tl.inline_asm_elementwise(code, "=r,r", [pairs], tl.int32, True, 1))

    out, pairs = torch.zeros(256, dtype=torch.int32), torch.arange(256)
    decode[(1,)](out)
    assert torch.equal(out, VALUES[torch.stack([pairs % 16, pairs // 16], 1)].half().view(torch.int32)[:, 0])


def test_floats_round_to_even_and_saturate():
    @tegula.jit
    def encode(x, out):
        code: tl.constexpr = "{ .reg .b8 p; cvt.rn.satfinite.e2m1x2.f32 p, $1, $2; mov.b32 $0, {p, p, p, p}; }"
        at = tl.arange(0, 16)
        high = tl.load(x + at)
        tl.store(out + at, tl.inline_asm_elementwise(code, "=r,f,f", [high, -high], tl.int32, True, 1) & 255)

    codes = {0.0: 0, 0.25: 0, 0.26: 1, 0.74: 1, 0.75: 2, 1.25: 2, 1.3: 3, 1.75: 4, 2.5: 4, 2.6: 5, 3.5: 6, 5: 6, 5.1: 7}
    codes |= {1e9: 7, math.inf: 7}
    out = torch.zeros(16, dtype=torch.int32)
    encode[(1,)](torch.tensor([*codes, math.nan]), out)
    assert out.tolist() == [code << 4 | 8 | code for code in codes.values()] + [0x77]
