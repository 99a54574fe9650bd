"""What only a real card and driver can confirm."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from common import small_integers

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


@tegula.jit
def product(a, b, c, N, B: tl.constexpr = 128):
    """On Hopper its launches carry tensor maps."""
    m, n = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.program_id(1) * B + tl.arange(0, B)[None, :]
    total = tl.zeros((B, B), tl.float32)
    for first in range(0, N, 64):
        k = first + tl.arange(0, 64)
        total += tl.dot(tl.load(a + m * N + k[None, :]), tl.load(b + k[:, None] * N + n))
    tl.store(c + m * N + n, total)


def test_captured_launches_keep_their_own_tensor_maps():
    a, b, c = small_integers(3, 3, 512, 512, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for i in (0, 1):
            product[4, 4](a[i], b[i], c[i], 512)
    product[4, 4](a[2], b[2], c[2], 512)
    a[:2] = small_integers(2, 512, 512, device="cuda")
    graph.replay()
    assert torch.equal(c.float(), a.float() @ b.float())


def test_threads_launch_on_streams_of_their_own(kernel):
    """Each result is right only if the launches keep their order with PyTorch's work on that stream."""

    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            a, b, c = small_integers(3, 512, 512, device="cuda")
            x, errors = torch.zeros(128, device="cuda"), torch.zeros((), device="cuda")
            for _ in range(50):
                a.neg_()
                product[4, 4](a, b, c, 512)
                errors += (c.float() != a.float() @ b.float()).sum()
                kernel[(1,)](x, x)
            return errors.item(), x.sum().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [(0, 50 * 128)] * 4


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
