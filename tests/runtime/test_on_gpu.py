"""What only a real card and driver can confirm."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tegula
import tegula.language as tl
from tegula.errors import ArgumentError

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def increment(x, out, BLOCK: tl.constexpr = 128):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i)
    tl.device_assert(value >= 0, "not negative")
    tl.store(out + i, value + 1)


@pytest.fixture
def kernel():
    return tegula.jit(increment)


@pytest.fixture
def x():
    return torch.zeros(128, device="cuda")


def test_first_launch_may_be_captured_from_the_current_stream(kernel, x):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel[(1,)](x, x, debug=True)
    assert x.sum().item() == 0
    graph.replay()
    graph.replay()
    assert x.sum().item() == 256


def test_launch_from_a_new_thread(kernel, x):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: kernel[(1,)](x, x)).result()
    assert x.sum().item() == 128


def test_pinned_memory_joins_and_pageable_is_refused(kernel, x):
    pinned = torch.ones(128).pin_memory()
    kernel[(1,)](pinned, x)
    assert x.sum().item() == 256
    with pytest.raises(ArgumentError, match="pageable"):
        kernel[(1,)](torch.ones(128), x)


@pytest.mark.skipif(torch.version.hip is not None, reason="needs an NVIDIA GPU")
@pytest.mark.parametrize(("name", "value"), [("TEGULA_PTXAS", ""), ("TEGULA_TARGET", "sm_80")])
def test_other_routes_to_the_card(kernel, x, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert kernel[(1,)](x, x).n_regs > 0
    assert x.sum().item() == 128


def test_launch_attributes(kernel, x):
    kernel[(1,)](x, x, launch_pdl=True)
    kernel[(1,)](x, x, launch_cooperative_grid=True)
    assert x.sum().item() == 256
    large = torch.zeros(128 << 16, device="cuda")
    with pytest.raises(ArgumentError, match="cooperative"):
        kernel[(1 << 16,)](large, large, launch_cooperative_grid=True)


def test_device_array(kernel):
    array = tegula.DeviceArray.from_numpy(np.arange(128, dtype=np.float32))
    kernel[(1,)](array, array)
    assert (array.device, array.numpy().tolist()) == ("cuda:0", list(range(1, 129)))


@pytest.mark.parametrize("bench", [tegula.testing.do_bench, tegula.testing.do_bench_cudagraph])
def test_timers_run_the_call(kernel, x, bench):
    assert bench(lambda: kernel[(1,)](x, x), rep=1) > 0
    assert x[0].item() > 4


def test_failed_assert_names_its_line(tmp_path):
    """It ends the CUDA context, hence a process of its own."""
    source = """
        import numpy, tegula, tegula.language as tl

        @tegula.jit(debug=True)
        def kernel(x):
            tl.device_assert(tl.load(x) != tl.program_id(0), "differs")

        array = tegula.DeviceArray.from_numpy(numpy.full(1, 2, numpy.int32))
        kernel[(4,)](array)
        tegula.device.synchronize()
    """
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    report = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    assert f"KernelFault: assertion failed in program (2, 0, 0): {script}:6:" in report
