"""The microscaling tensors, and the helpers around NVIDIA's tools, which scripts stand in for here."""

import math
import os

import pytest
import torch

import tegula
from tegula.errors import DeviceError
from tegula.tools.mxfp import MXFP4Tensor, MXScaleTensor


def test_fp4_rounds_to_even_and_packs():
    codes = MXFP4Tensor(torch.tensor([[0.25, 0.75, -2.5], [3.5, -5.1, math.inf]]))
    assert codes.to(torch.float32).tolist() == [[0, 1, -2], [4, -6, 6]]
    packed = codes.to_packed_tensor(1)
    assert packed.tolist() == [[0x20, 0x0C], [0xF6, 0x07]]
    assert torch.equal(codes.unpack_packed_tensor(packed, 1, codes.size), codes.data)


def test_scales_round_down_to_powers_of_two():
    scales = MXScaleTensor(torch.tensor([1.9, 0.25, 0, -1, math.inf]))
    assert scales.data.tolist() == [127, 125, 255, 255, 255]
    assert set(MXScaleTensor(size=100).random(0.5, 2).to(torch.float32).tolist()) == {0.5, 1, 2}


@pytest.fixture
def fake_tool(tmp_path, monkeypatch):
    """Makes the only tool on the path, and returns the file in which it lists its command lines."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def make(name, ending):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\n{ending}\n')
        os.chmod(tmp_path / name, 0o755)
        return tmp_path / "calls"

    return make


def test_clocks_are_released_even_if_they_did_not_take(fake_tool):
    calls = fake_tool("nvidia-smi", "echo 1350, 1215")
    with tegula.testing.set_gpu_clock():
        assert "--lock-gpu-clocks=1350,1350" in calls.read_text()
    with pytest.raises(DeviceError, match="runs at"), tegula.testing.set_gpu_clock(1000):
        pass
    assert calls.read_text().count("--reset-") == 4


def test_memcheck_reruns_the_chosen_cases(fake_tool, request):
    calls = fake_tool("compute-sanitizer", "echo stray write; exit 1")
    ran = []
    case = tegula.testing.cuda_memcheck(n=2)(lambda n, request: ran.append(n))
    case(n=1, request=request)
    with pytest.raises(DeviceError, match="stray write"):
        case(n=2, request=request)
    assert ran == [1]
    assert calls.read_text().endswith(f"{__file__}::test_memcheck_reruns_the_chosen_cases\n")
