"""What only a real card and driver can confirm."""

import ctypes
import gc
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import retiled_bundle
import torch
from common import small_integers, with_persistence, with_producer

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


def test_a_graph_outlives_the_kernel_that_it_captured(x):
    graph, kernel = torch.cuda.CUDAGraph(), tegula.jit(increment)
    with torch.cuda.graph(graph):
        kernel[(2,)](x, x, BLOCK=64)
    del kernel
    gc.collect()
    other = torch.zeros(128, device="cuda")
    for block in (2, 4, 8, 16):  # Code that would take its place.
        tegula.jit(increment)[(1,)](other, other, BLOCK=block)
    graph.replay()
    assert x.sum().item() == 128


@tegula.jit
def product(a, b, c, N, B: tl.constexpr = 128):
    """On Hopper its launches carry tensor maps."""
    m, n = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.program_id(1) * B + tl.arange(0, B)[None, :]
    total = tl.zeros((B, B), tl.float32)
    for first in range(0, N, 64):
        k = first + tl.arange(0, 64)
        total += tl.dot(tl.load(a + m * N + k[None, :]), tl.load(b + k[:, None] * N + n))
    tl.store(c + m * N + n, total)


@with_producer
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


@tegula.jit
def note_multiprocessor(out):
    tl.store(out + tl.program_id(0), tl.extra.cuda.smid())


@pytest.fixture
def cuda():
    """Calls the driver, and returns the handle that a call makes if its first argument is `...`."""
    if torch.version.hip is not None:
        pytest.skip("needs an NVIDIA GPU")
    driver = ctypes.CDLL("libcuda.so.1")
    torch.zeros(1, device="cuda")

    def call(name, *arguments):
        if not hasattr(driver, name):
            pytest.skip(f"needs a driver with {name}")
        made = ctypes.c_void_p()
        assert getattr(driver, name)(*(ctypes.byref(made) if value is ... else value for value in arguments)) == 0, name
        return made

    return call


@pytest.fixture
def green(cuda):
    """A green context of 16 multiprocessors."""
    whole, part = ctypes.create_string_buffer(1024), ctypes.create_string_buffer(1024)
    cuda("cuDeviceGetDevResource", 0, whole, 1)
    cuda("cuDevSmResourceSplitByCount", part, ctypes.byref(ctypes.c_uint(1)), whole, None, 0, 16)
    return cuda("cuGreenCtxCreate", ..., cuda("cuDevResourceGenerateDesc", ..., part, 1), 0, 1)


def check_work_on_16_multiprocessors():
    seen = torch.zeros(1 << 16, dtype=torch.int32, device="cuda")
    note_multiprocessor[(1 << 16,)](seen)
    assert 1 < seen.unique().numel() <= 16
    a, b, c = small_integers(3, 2048, 2048, device="cuda")
    torch.cuda._sleep(50_000_000)
    a.neg_()
    product[16, 16](a, b, c, 2048)
    assert torch.equal(c, (a.float() @ b.float()).to(c.dtype))
    assert tegula.testing.do_bench(lambda: note_multiprocessor[(1,)](seen), rep=1) > 0


@with_persistence
def test_work_stays_in_the_current_green_context(cuda, green):
    cuda("cuCtxPushCurrent_v2", cuda("cuCtxFromGreenCtx", ..., green))
    try:
        check_work_on_16_multiprocessors()
    finally:
        torch.cuda.synchronize()
        cuda("cuCtxPopCurrent_v2", ...)


@with_persistence
def test_work_stays_in_the_green_context_of_its_stream(cuda, green):
    stream = torch.cuda.ExternalStream(cuda("cuGreenCtxStreamCreate", ..., green, 1, 0).value)
    with torch.cuda.stream(stream):
        check_work_on_16_multiprocessors()


def test_contexts_of_the_users_may_come_and_go(cuda, kernel):
    for _ in range(3):
        context = cuda("cuCtxCreate_v2", ..., 0, 0)
        try:
            array = tegula.DeviceArray.from_numpy(np.zeros(128, np.float32))
            kernel[(1,)](array, array, debug=True)
            assert array.numpy().sum() == 128
            assert tegula.testing.do_bench(lambda array=array: kernel[(1,)](array, array), rep=1) > 0
            assert cuda("cuCtxGetCurrent", ...).value == context.value
            del array
        finally:
            cuda("cuCtxDestroy_v2", context)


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


class Exported:
    """An array of a library with a stream of its own, for which it makes the consumer's wait."""

    def __init__(self, tensor, stream):
        self.tensor, self.stream = tensor, stream

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream, **others):
        with torch.cuda.stream(self.stream):
            return self.tensor.__dlpack__(stream=stream)


class Described:
    def __init__(self, tensor, stream):
        self.__cuda_array_interface__ = tensor.__cuda_array_interface__ | {"version": 3, "stream": stream.cuda_stream}


@pytest.mark.parametrize("wrap", [Exported, Described])
def test_launch_waits_for_the_stream_of_each_array(kernel, x, wrap):
    out, theirs, ours = torch.zeros_like(x), torch.cuda.Stream(), torch.cuda.Stream()
    kernel[(1,)](wrap(x, theirs), out)
    torch.cuda._sleep(1), x.fill_(0), out.add_(0), torch.cuda.synchronize()  # Loading a kernel would wait by itself.
    for stream, array in [(theirs, x), (ours, out)]:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000 if stream is theirs else 1)
            array.fill_(6)
    with torch.cuda.stream(ours):
        kernel[(1,)](wrap(x, theirs), out)
    torch.cuda.synchronize()
    assert out.unique().tolist() == [7]


@pytest.mark.parametrize("layer", [lambda pool: pool[7], lambda pool: pool[:, 7]], ids=["dense", "strided"])
def test_tuning_on_a_view_of_a_pool_that_fills_the_card(layer):
    @tegula.autotune([tegula.Config({"BLOCK": block}) for block in (128, 1024)], [])
    @tegula.jit
    def bump(rows, pitch, BLOCK: tl.constexpr):
        at = rows + tl.program_id(1).to(tl.int64) * pitch + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) + 1)

    pool = torch.zeros(int(torch.cuda.mem_get_info()[0] * 0.8) >> 28, 64, 1 << 20, device="cuda")
    view = layer(pool)
    bump[lambda meta: (view.shape[1] // meta["BLOCK"], view.shape[0])](view, view.stride(0))
    assert (view.min().item(), view.max().item()) == (1, 1)
    assert sum(part.count_nonzero().item() for part in pool) == view.numel()
    assert all(times[0] < tegula._native.Trials.untimed for times in bump.configs_timings.values())


@pytest.fixture(autouse=True)
def _give_memory_back():
    yield
    torch.cuda.empty_cache()


def test_a_bundles_retilings_give_the_same_bits(tmp_path):
    total = retiled_bundle.build(tmp_path, "sm_{}{}".format(*torch.cuda.get_device_capability()))
    x = torch.randn(300 * retiled_bundle.WIDE, device="cuda")
    for width, grids in [(retiled_bundle.NARROW, (200, 5001, 100_003)), (retiled_bundle.WIDE, (300, 40, 3))]:
        results = [torch.zeros_like(x) for _ in grids]
        for programs, out in zip(grids, results, strict=True):
            total[(programs,)](x, out, 3, width)
            torch.testing.assert_close(out[: programs * width], (1 + x.exp() + (2 * x).exp())[: programs * width])
            assert not out[programs * width :].any()
        assert all(torch.equal(out[: min(grids) * width], results[0][: min(grids) * width]) for out in results)
