"""Tests that need a process of their own, whose CUDA driver is the recording one. test_drivers.py runs them."""

import contextlib
import ctypes
import gc
import os
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recorded import LIBRARY, calls, configure, exchanging_class, floats, matmul, scale

import tegula
import tegula.language as tl
from tegula import DeviceArray
from tegula.errors import ArgumentError, DeviceError, KernelFault, OutOfResources
from tegula.profiling.collector import Collector
from tegula.profiling.log import read_launches
from tegula.profiling.summary import summarize

HAS_PTXAS = os.environ["HAS_PTXAS"] == "1"
PRIMARY = 1  # The handle of GPU 0's primary context.


@pytest.fixture(autouse=True)
def _fresh_driver():
    configure(refuse_cubins=0, stack_bytes=8, blocks_per_multiprocessor=2, sticky_error=0, recorded_parameters=0)
    configure(refuse_memory=0)
    gc.collect()
    calls()


@pytest.fixture
def kernel():
    return tegula.jit(scale)


def test_compiling_needs_no_context(kernel):
    signature = {"x": "*fp32", "out": "*fp32", "factor": "fp32", "n": "i32", "stride": "i32"}
    compiled = tegula.compile(tegula.compiler.ASTSource(kernel, signature, {"BLOCK": 128}))
    assert compiled.metadata.target == ("cuda", 90, 32)
    assert tegula.runtime.driver.active.utils.get_device_properties(0)["max_shared_mem"] == 232448
    assert calls("retain", "load") == []


def test_launch_passes_the_run_time_values_in_order(kernel):
    x, out = floats(), floats()
    configure(recorded_parameters=4)
    compiled = kernel[2, 3, 4](x, out, 1.5, -7, 1, BLOCK=128, num_warps=2)
    (launch,) = calls("launch")
    assert launch["parameters"] == [x.data_ptr(), out.data_ptr(), 0x3FC00000, 2**32 - 7]
    assert (launch["grid"], launch["block"], launch["stream"], launch["attributes"]) == ([2, 3, 4], [64, 1, 1], 0, [])
    assert (compiled.n_regs, compiled.n_spills) == (40, 2)


def test_code_is_loaded_once_and_stays():
    """A graph may refer to it."""
    x = floats()
    for _ in range(2):
        tegula.jit(scale)[(1,)](x, x, 1.0, 256, 1, BLOCK=32)
        gc.collect()
    assert [entry["call"] for entry in calls("load", "launch", "unload")] == ["load", "launch", "launch"]


@contextlib.contextmanager
def current_context(handle):
    LIBRARY.cuCtxSetCurrent(ctypes.c_size_t(handle))
    try:
        yield
        current = ctypes.c_size_t()
        LIBRARY.cuCtxGetCurrent(ctypes.byref(current))
        assert current.value == handle
    finally:
        LIBRARY.cuCtxSetCurrent(ctypes.c_size_t(PRIMARY))


def make_context(handle, device=0, multiprocessors=0, green=False):
    LIBRARY.make_context(ctypes.c_size_t(handle), device, multiprocessors, ctypes.c_bool(green))
    return handle


def make_stream(handle, context):
    LIBRARY.make_stream(ctypes.c_size_t(handle), ctypes.c_size_t(context))
    return handle


def steps(*kinds):
    return [(entry["call"], entry.get("context")) for entry in calls(*kinds)]


@pytest.mark.parametrize("green", [False, True])
def test_work_stays_in_the_current_context(kernel, green):
    x = floats()
    kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    calls()
    for _ in range(2):  # The second context has the handle of the first.
        with current_context(make_context(10, multiprocessors=16, green=green)):
            y = DeviceArray.from_numpy(np.ones(256, np.float32))
            kernel[(1,)](y, y, 1.0, 256, 1, BLOCK=128)
            kernel[(1,)](y, y, 1.0, 256, 1, BLOCK=128)
            loads = [] if green else [("load", None)]
            assert steps("copy", "load", "launch") == [("copy", 10), *loads, ("launch", 10), ("launch", 10)]
            assert tegula.testing.do_bench(lambda: None, warmup=1, rep=10) == 2.5
            assert set(steps("record")) == {("record", 10)}
    kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    assert steps("load", "launch") == [("launch", PRIMARY)]


@pytest.mark.parametrize("green", [False, True])
def test_work_goes_to_its_streams_context(kernel, green):
    x = floats()
    compiled = kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    stream = make_stream(500, make_context(11, multiprocessors=16, green=green))
    calls()
    with current_context(PRIMARY):
        for on in (stream, 0, stream):
            compiled[(1,)](x, x, 1.0, 256, 1, stream=on)
        assert steps("launch") == [("launch", at) for at in (11, PRIMARY, 11)]
        tegula._native.Stopwatch(0, stream).milliseconds(lambda: None, 1)
    journal = calls("record", "destroy_event")
    assert [entry["context"] for entry in journal if entry["call"] == "record"] == [11, 11]
    assert (
        sum(entry["call"] == "destroy_event" for entry in journal) == 2 * green
    )  # Another context may be gone by now.


def test_context_of_another_gpu_is_left_and_restored(kernel):
    x = floats("cuda:0")
    with current_context(make_context(12, device=1)):
        kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    assert steps("launch") == [("launch", PRIMARY)]


@pytest.mark.parametrize("green", [False, True])
def test_persistent_grid_fits_the_multiprocessors_of_its_context(green):
    size = 4096
    a, c = (DeviceArray((size, size), np.float16) for _ in range(2))
    context = make_context(13, multiprocessors=16, green=green)
    compiled = matmul[32, 32](a, a, c, size, size, size, B=128, num_warps=8)
    compiled[32, 32](a, a, c, size, size, size, stream=make_stream(501, context))
    with current_context(context):
        compiled[32, 32](a, a, c, size, size, size)
    compiled[32, 32](a, a, c, size, size, size)
    assert [launch["grid"] for launch in calls("launch")] == [[2 * count, 1, 1] for count in (132, 16, 16, 132)]


def test_each_context_has_one_table_of_tickets():
    a, c = (DeviceArray((4096, 4096), np.float16) for _ in range(2))
    configure(recorded_parameters=10)

    def table(stream=0, stages=3):
        compiled = matmul[32, 32](a, a, c, 4096, 4096, 4096, B=128, num_warps=8, num_stages=stages)
        compiled[32, 32](a, a, c, 4096, 4096, 4096, stream=stream)
        return calls("launch")[-1]["parameters"][9]

    usual = table()
    assert usual % 256 == 17  # The table has 2 ** 17 entries.
    assert table(stages=2) == table(make_stream(502, PRIMARY)) == usual
    assert table(make_stream(503, make_context(14, multiprocessors=16, green=True))) == usual
    # The second context has the handle of the first.
    others = {table(make_stream(504, make_context(15))) for _ in range(2)}
    assert len(others - {usual, 0}) == 2

    configure(refuse_memory=1)
    assert table(make_stream(504, make_context(15))) == 0


def test_an_empty_grid_launches_nothing_and_a_long_one_is_cut(kernel):
    x = floats()
    kernel[4, 0](x, x, 1.0, 256, 1, BLOCK=128)
    with pytest.raises(ArgumentError, match="at most 65535"):
        kernel[1, 65536](x, x, 1.0, 256, 1, BLOCK=128, launch_cooperative_grid=True)
    kernel[2, 65536, 3](x, x, 1.0, 256, 1, BLOCK=128)
    assert [launch["grid"] for launch in calls("launch")] == [[2, 65535, 3], [2, 1, 3]]


def test_launch_attributes_and_stream(kernel):
    x = floats()
    compiled = kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128, launch_cooperative_grid=True, launch_pdl=True)
    compiled[(1,)](x, x, 1.0, 256, 1, stream=0x7000_0000_1234)
    first, second = calls("launch")
    assert first["attributes"] == second["attributes"] == [2, 6]
    assert second["stream"] == 0x7000_0000_1234


def test_launches_overlap_unasked_only_in_a_graph(kernel):
    x = floats()
    launch = kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)[(1,)]
    configure(captured_stream=8)
    for stream in (8, 9):
        launch(x, x, 1.0, 256, 1, stream=stream)
    configure(captured_stream=-1)
    assert [each["attributes"] for each in calls("launch")] == [[], [6], []]


def test_array_with_an_exchange_table_brings_its_stream(kernel):
    x = floats("cuda:1")
    Tensor = exchanging_class(x, device_type=2, ordinal=1)
    configure(recorded_parameters=1)
    kernel[(1,)](Tensor(), Tensor(), 1.0, 64, 1, BLOCK=128)
    (launch,) = calls("launch")
    assert (launch["device"], launch["stream"], launch["parameters"]) == (1, 2001, [x.data_ptr() + 16])


@pytest.mark.parametrize("gpu", [0, 1])
def test_thread_without_a_context_can_launch(kernel, gpu):
    x = floats(f"cuda:{gpu}")

    def launch():
        kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
        return tegula.device.current()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(launch).result() == "cuda:0"
    assert [launch["device"] for launch in calls("launch")] == [gpu]


def test_arrays_choose_the_gpu_and_the_current_one_stays(kernel):
    first, second = floats("cuda:0"), floats("cuda:1")
    for x in (second, first, second):
        kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    assert [launch["device"] for launch in calls("launch")] == [1, 0, 1]
    assert tegula.device.current() == "cuda:0"
    with pytest.raises(ArgumentError, match="'out' is on cuda:1, which cuda:0 cannot reach"):
        kernel[(1,)](first, second, 1.0, 256, 1, BLOCK=128)


def test_only_pinned_host_memory_joins_device_memory(kernel):
    x = floats()
    with pytest.raises(ArgumentError, match="'out' is in pageable host memory"):
        kernel[(1,)](x, np.zeros(256, np.float32), 1.0, 256, 1, BLOCK=128)
    assert calls("launch") == []
    address = ctypes.c_void_p()
    LIBRARY.cuMemHostAlloc(ctypes.byref(address), ctypes.c_size_t(1024), 0)
    pinned = np.frombuffer((ctypes.c_char * 1024).from_address(address.value), np.float32)
    kernel[(1,)](pinned, x, 1.0, 256, 1, BLOCK=128)
    assert len(calls("launch")) == 1


def test_kernel_without_arrays_runs_on_the_gpu():
    @tegula.jit
    def nothing(n):
        pass

    nothing[(1,)](5)
    assert len(calls("launch")) == 1


def test_driver_assembles_without_ptxas(kernel, monkeypatch):
    monkeypatch.setenv("TEGULA_PTXAS", "")
    x = floats()
    kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    assert [load["cubin"] for load in calls("load")] == [0]


@pytest.mark.parametrize(("stack_bytes", "stages", "levels"), [(8, 2, [4]), (2832, 3, [4, 1])])
def test_driver_assembles_heavy_spills_beside_wgmma_cautiously(stack_bytes, stages, levels, monkeypatch):
    monkeypatch.setenv("TEGULA_PTXAS", "")
    configure(stack_bytes=stack_bytes)
    a, c = (DeviceArray((64, 64), np.float16) for _ in range(2))
    matmul[1, 1](a, a, c, 64, 64, 64, B=64, num_stages=stages)
    assert [load["level"] for load in calls("load")] == levels


@pytest.mark.skipif(not HAS_PTXAS, reason="needs ptxas")
def test_driver_assembles_when_it_is_too_old_for_the_cubin(kernel):
    configure(refuse_cubins=1)
    x = floats()
    kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=16)
    assert [entry.get("cubin") for entry in calls("load", "launch")] == [1, 0, None]


@pytest.mark.parametrize("name", ["sm_80", "sm_80@sm_90"])
def test_older_generation_can_be_forced(kernel, monkeypatch, name):
    monkeypatch.setenv("TEGULA_TARGET", name)
    x = floats()
    assert ".target sm_80" in kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128).asm["ptx"]
    assert len(calls("launch")) == 1


def test_block_that_cannot_be_resident_is_out_of_resources(kernel):
    configure(blocks_per_multiprocessor=0)
    x = floats()
    with pytest.raises(OutOfResources, match="fewer warps"):
        kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=8)


@pytest.mark.parametrize("size", [128, 4096])
def test_matmul_gets_tensor_maps_and_shared_memory(size):
    a, b, c = (DeviceArray((size, size), np.float16) for _ in range(3))
    tiles = size // 128
    options = {"B": 128, "num_warps": 8, "num_stages": 4}
    compiled = matmul[tiles, tiles](a, b, c, size, size, size, **options)
    entries = calls("encode", "set_attribute", "launch")
    maps = [entry for entry in entries if entry["call"] == "encode"]
    assert {a.data_ptr(), b.data_ptr()} <= {entry["address"] for entry in maps}
    assert entries[-1]["shared"] == compiled.metadata.shared > 48 * 1024
    assert entries[-1]["block"][0] == 32 * compiled.metadata.num_warps
    assert "cubin" not in compiled.asm

    count = compiled.asm["ptx"].partition(".entry")[2].partition(")")[0].count(".param")
    configure(recorded_parameters=count)
    matmul[tiles, tiles](a, b, c, size, size, size, **options)
    (launch,) = calls("launch")
    assert launch["parameters"][-len(maps) :] == [entry["address"] for entry in maps]
    assert launch["bit21"][-len(maps) :] == [int(size == 4096)] * len(maps)
    if count - len(maps) == 10:  # persistent
        assert launch["parameters"][6:9] == [tiles, tiles, 1]
        assert launch["grid"] == [min(max(tiles * tiles, 2), 2 * 132), 1, 1]  # Blocks come in pairs.


def test_opt_in_shared_memory_is_reserved():
    a, b, c = (DeviceArray((256, 256), np.float16) for _ in range(3))
    compiled = matmul[2, 2](a, b, c, 256, 256, 256, B=128, num_warps=4, num_stages=3)
    assert [(entry["attribute"], entry["value"]) for entry in calls("set_attribute")] == [(8, compiled.metadata.shared)]


def test_device_array_round_trip_and_release():
    values = np.arange(24, dtype=np.int16).reshape(4, 6).T
    array = DeviceArray.from_numpy(values)
    np.testing.assert_array_equal(array.numpy(), values)
    assert (array.device, tegula.device.name()) == ("cuda:0", "Recording H100")
    del array
    assert len(calls("free")) == 1


def test_autotuner_times_copies_on_the_device():
    x = DeviceArray.from_numpy(np.ones(256, np.float32))
    configs = [tegula.Config({"BLOCK": block}) for block in (128, 256)]
    tuned = tegula.autotune(configs, [])(tegula.jit(scale))
    configure(recorded_parameters=2)
    tuned[(1,)](x, x, 1.0, 256, 1)
    assert [tuned.configs_timings[config][0] for config in configs] == [2.5, 2.5]
    journal = calls("launch", "free")
    *trials, real = [entry["parameters"] for entry in journal if entry["call"] == "launch"]
    assert real == [x.data_ptr()] * 2
    assert all(source == target != x.data_ptr() for source, target in trials)
    # The copy, a record for each run with checks, and what clears the L2.
    assert sum(entry["call"] == "free" for entry in journal) == 4


def test_do_bench_reads_the_device_clock():
    assert tegula.testing.do_bench(lambda: None, warmup=1, rep=10) == 2.5


def test_failure_is_reported_at_the_next_wait():
    configure(sticky_error=700)
    with pytest.raises(DeviceError, match=r"recorded failure \(CUDA error 700\)"):
        tegula.device.synchronize()


def test_failed_assert_is_read_from_its_record():
    @tegula.jit(debug=True)
    def checked(x):
        tl.device_assert(tl.load(x) > 0, "positive")

    checked[(1,)](floats())
    record = ctypes.c_uint64.in_dll(LIBRARY, "module_global").value
    failure = struct.pack("4I", 1, 3, 0, 0) + b"kernel.py:2:5: positive\0"
    ctypes.memmove(record, failure, len(failure))
    configure(sticky_error=719)
    try:
        with pytest.raises(KernelFault, match=r"program \(3, 0, 0\): kernel.py:2:5: positive"):
            tegula.device.synchronize()
    finally:
        ctypes.memset(record, 0, 4)


def test_ranks_share_a_compiled_kernel_and_keep_to_their_own_device_and_stream(kernel):
    """As Inductor does it: a worker compiles and pickles, and each rank loads with its own device current."""
    signature = {"x": "*fp32", "out": "*fp32", "factor": "fp32", "n": "i32", "stride": "i32"}
    compiled = tegula.compile(tegula.compiler.ASTSource(kernel, signature, {"BLOCK": 64}))
    kernel.fn = kernel.__globals__ = None
    sent = pickle.dumps(compiled)

    def run_rank(rank):
        x, own = floats(f"cuda:{rank}"), pickle.loads(sent)
        LIBRARY.cuCtxSetCurrent(ctypes.c_size_t(1 + rank))
        own._init_handles()
        own.run(2, 1, 1, 70 + rank, own.function, own.packed_metadata, None, None, None, x, x, 1.0, 256, 1, 64)

    for rank in (1, 0):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(run_rank, rank).result()
        load, launch = calls("load", "launch")
        assert (load["device"], launch["device"], launch["stream"]) == (rank, rank, 70 + rank)


class OnAStream:
    """An array of a library that names its current stream, as CuPy does."""

    def __init__(self, stream):
        self.memory = floats()
        data = self.memory.data_ptr(), False
        self.__cuda_array_interface__ = {"shape": (256,), "typestr": "<f4", "data": data, "stream": stream}


def test_launch_follows_the_stream_of_an_array_and_is_ordered_with_the_others(kernel):
    x, out = OnAStream(77), OnAStream(88)
    kernel[(1,)](x, x, 1.0, 256, 1, BLOCK=128)
    assert [(entry["call"], entry["stream"]) for entry in calls("launch", "record", "wait")] == [("launch", 77)]
    kernel[(1,)](x, out, 1.0, 256, 1, BLOCK=128)
    steps = [(entry["call"], entry["stream"]) for entry in calls("launch", "record", "wait")]
    assert steps == [("record", 88), ("wait", 77), ("launch", 77), ("record", 77), ("wait", 88)]


def test_profile_counts_once_and_puts_events_around_the_launch_alone(kernel, tmp_path):
    x, collector = floats(), Collector(str(tmp_path))
    launch = kernel.warmup(x, x, 1.0, 256, 1, BLOCK=128, grid=(2,))[(2,)]
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.launch_enter_hook = collector.before_launch
        tegula.knobs.runtime.launch_exit_hook = collector.after_launch
        launch(x, x, 1.0, 256, 1)
        assert [entry["call"] for entry in calls("launch", "copy")] == ["copy", "launch", "copy", "launch"]
        launch(x, x, 2.0, 256, 1)
        assert [entry["call"] for entry in calls("record", "launch", "copy")] == [
            "record",
            "record",
            "launch",
            "record",
        ]
        configure(captured_stream=8)
        launch(x, x, 1.0, 100 * 16, 1, stream=8)
        configure(captured_stream=-1)
        assert [entry["call"] for entry in calls("record", "launch", "copy")] == ["launch"]
    collector.finish()
    summary = summarize(read_launches(tmp_path))
    row, (device,) = summary.kernels[0].figures(), summary.devices
    assert (row["launches"], row["counted_launches"], row["captured_launches"], row["seconds"]) == (2, 2, 1, 5e-3)
    assert (round(device["bytes"] / 1e9), round(device["operations"]["dot16"] / 1e12)) == (3352, 1071)


def test_profile_times_all_parts_of_a_long_grid(kernel):
    x, meter = floats(), tegula._native.Meter()
    meter.expect(0)
    kernel[1, 70000](x, x, 1.0, 256, 1, BLOCK=128)
    queued = [entry["call"] for entry in calls("record", "launch")]
    assert queued[-5:] == ["record", "launch", "record", "launch", "record"] and queued.count("record") == 5
    assert "in parts" in meter.read()["obstacle"]


def test_stepping_reaches_a_gpus_memory(kernel, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    x, out = (
        DeviceArray.from_numpy(np.arange(256, dtype=np.float32)),
        DeviceArray.from_numpy(np.full(8, -1, np.float32)),
    )
    kernel[(2,)](x, out, 0.5, 7, 3, BLOCK=4)
    assert out.numpy().tolist() == [0, 1.5, 3, 4.5, 6, 7.5, 9, -1]
    assert calls("load", "launch") == []
