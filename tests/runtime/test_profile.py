"""`tegula profile`, its counts of bytes and operations, and the names of kernels in PyTorch's profiler."""

import json
import subprocess
import sys

import numpy
import pytest
import torch

import tegula
import tegula.language as tl
from tegula import _native
from tegula.profiling import report
from tegula.profiling.summary import Sums

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def reading_of(launch, *arguments, meter=None):
    meter = meter or _native.Meter()
    meter.expect(0)
    launch(*arguments)
    return meter.read()


@tegula.jit
def axpy(x, y, out, n, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@tegula.jit
def sum_segments(x, places, starts, out):
    total = tl.zeros((16,), tl.float32)
    end = tl.load(starts + tl.program_id(0) + 1)
    for first in range(tl.load(starts + tl.program_id(0)), end, 16):
        at = first + tl.arange(0, 16)
        total += tl.load(x + tl.load(places + at, at < end, 0), at < end, 0)
    tl.atomic_add(out, tl.sum(total))


@tegula.jit
def matmul(a, b, c, M, K):
    m, n = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    total = tl.zeros((16, 16), tl.float32)
    for first in range(0, K, 16):
        k = first + tl.arange(0, 16)
        total = tl.dot(tl.load(a + m * K + k[None, :], m < M, 0), tl.load(b + k[:, None] * 16 + n), total)
    tl.store(c + m * 16 + n, total, m < M)


def test_masked_elements_are_not_counted_and_overlapping_arrays_count_once(device):
    x = torch.ones(300, device=device)
    reading = reading_of(axpy[(2,)], x, x[10:], x[200:], 100)
    assert (reading["loaded_bytes"], reading["stored_bytes"], reading["bytes"]) == (800, 400, 440 + 400)
    assert reading["operations"]["vector"] == 2 * 128 and not reading["is_bound"]
    assert x.tolist() == [1] * 200 + [3] * 100


def test_gathers_and_loops_follow_the_data_of_each_launch(device):
    x, out = torch.ones(1000, device=device), torch.zeros(1, device=device)
    places = torch.arange(50, dtype=torch.int32, device=device) % 7 * 100
    meter = _native.Meter()
    for end, trips in ((50, 4), (5, 2)):
        starts = torch.tensor([0, 3, end], dtype=torch.int32, device=device)
        reading = reading_of(sum_segments[(2,)], x, places, starts, out, meter=meter)
        assert reading["bytes"] == 4 * (min(end, 7) + end + 3 + 2) and not reading["is_bound"]
        assert reading["loaded_bytes"] == 4 * (2 * end + 4 + 2)
        assert reading["operations"]["vector"] == 16 * trips + 2 * 15
    assert out.item() == 55


def test_a_tile_that_is_loaded_again_counts_once(device):
    a, b = (torch.ones(shape, dtype=torch.float16, device=device) for shape in [(20, 48), (48, 16)])
    c = torch.empty(20, 16, device=device)
    reading = reading_of(matmul[(2,)], a, b, c, 20, 48)
    assert reading["bytes"] == a.nbytes + b.nbytes + c.nbytes and reading["loaded_bytes"] == a.nbytes + 2 * b.nbytes
    assert reading["operations"] == {"vector": 0, "dot8": 0, "dot16": 2 * 32 * 16 * 48, "dot32": 0}


def test_loaded_addresses_give_a_bound():
    @tegula.jit
    def fill(addresses):
        tl.store(tl.load(addresses).to(tl.pointer_type(tl.float32)) + tl.arange(0, 8), 1.0)

    out = torch.zeros(8)
    reading = reading_of(fill[(3,)], torch.tensor([out.data_ptr()]))
    assert (reading["bytes"], reading["is_bound"]) == (8 + 3 * 32, True)


def test_a_huge_array_gives_a_bound():
    x = torch.empty(1 << 26, dtype=torch.int8)
    reading = reading_of(axpy[(1,)], x[1:], x[1:], x[1:], 4)
    assert reading["is_bound"] and 8 <= reading["bytes"] <= 12


@tegula.jit
def take_place(count, out):
    tl.store(out + tl.atomic_add(count, 1), 1)


@tegula.jit
def follow(to, source, out):
    tl.store(to, 1)
    tl.store(out + tl.load(source), 1)


@tegula.jit
def advance(place, out):
    at = tl.load(place)
    tl.store(place, at + 1)
    tl.store(out + at, 1)


def test_a_kernel_that_steers_by_its_own_writes_is_timed_but_not_counted():
    count, other, out = (torch.zeros(size, dtype=torch.int32) for size in (1, 1, 4))
    assert "depends on an atomic" in reading_of(take_place[(2,)], count, out)["obstacle"]
    assert (count.item(), out.tolist()) == (2, [1, 1, 0, 0])
    assert reading_of(advance[(1,)], count, out)["bytes"] == 12
    assert reading_of(follow[(1,)], other, count, out)["bytes"] == 12
    count.fill_(1 << 30)
    assert "its own writes" in reading_of(follow[(1,)], count, count, out)["obstacle"]


def test_of_launches_that_vary_ever_fewer_are_counted():
    meter, x = _native.Meter(), torch.zeros(64)
    same = [reading_of(axpy[(1,)], x, x, x, 3, meter=meter) for _ in range(100)]
    assert {reading["bytes"] for reading in same} == {24}
    varied = {n: reading_of(axpy[(1,)], x, x, x, n, meter=meter) for n in range(5, 400, 2)}
    counted = {n: reading["bytes"] for n, reading in varied.items() if "obstacle" not in reading}
    assert 32 < len(counted) < 100 and counted == {n: 8 * min(n, 64) for n in counted}


def test_rates_are_of_the_counted_launches_against_the_tighter_limit():
    device = {"place": 0, "bytes": 1e12, "operations": {"vector": 1e13, "dot16": 1e14}}
    work = {"bytes": 10**9, "loaded_bytes": 0, "stored_bytes": 0, "is_bound": True, "place": 0, "device": device}
    sums = Sums()
    sums.add(work | {"seconds": 4e-3, "operations": {"vector": 10**9, "dot16": 3 * 10**11}})
    sums.add({"seconds": 6e-3, "obstacle": "its work varies"})
    sums.add({"is_captured": True})
    rows = [{"kernel": "k", **sums.figures()}]
    _, line, _ = report.table(rows, 5, 1.0)
    assert line.split() == ["k", "100.0%", "10.00", "2", "5000.0", "<250", "75250", "75%", "arithmetic"]
    notes = "\n".join(report.notes(rows, 5))
    assert "k: rates are of 1 launches: its work varies." in notes and "1 launches went into CUDA graphs" in notes


def test_cpu_kernels_have_names_in_pytorchs_profiler():
    x = torch.zeros(64)
    compiled = axpy[(1,)](x, x, x, 64)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        axpy[(1,)](x, x, x, 64)
        compiled[(1,)](x, x, x, 64)
        with pytest.raises(tegula.errors.ArgumentError, match="read-only"):
            axpy[(1,)](x, x, numpy.frombuffer(bytes(256), "f"), 64)
    axpy[(1,)](x, x, x, 64)
    assert [event.count for event in profile.key_averages() if event.key == "axpy"] == [3]


PROGRAM = """
import multiprocessing, sys, numpy, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 256}), triton.Config({"BLOCK": 512})], key=[])
@triton.jit
def take(x, places, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + tl.load(places + at, at < n, 0), at < n), at < n)

def work(programs=4):
    x, out = numpy.zeros((2, 1000), "f")
    take[(programs,)](x, numpy.arange(1000, dtype="i") // 2, out, 1000)

work(), work(), work(0)
child = multiprocessing.get_context("fork").Process(target=work)
child.start(), child.join()
print("done")
sys.exit(3)
"""


def profile(folder, *words):
    command = [sys.executable, "-m", "tegula", "profile", *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


def test_a_program_and_its_child_but_not_the_tuners_trials(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    result = profile(tmp_path, "--json", "rows.json", "--trace=trace.json", "-u", "program.py")
    assert result.returncode == 3 and result.stdout.startswith("done\n"), result.stdout + result.stderr
    assert "no whole vectors: its indices" in result.stdout and "program.py:8: tl.store" in result.stdout

    whole = json.loads((tmp_path / "rows.json").read_text())
    (row,) = whole["kernels"]
    assert (row["kernel"], row["launches"], row["bytes"], row["limited_by"]) == ("take", 3, 3 * 10000, "memory")
    events = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert len(events) == 3 and len({event["pid"] for event in events}) == 2
    assert sum(event["dur"] for event in events) == pytest.approx(1e6 * row["seconds"], abs=0.01)
    assert all(0 < event["ts"] < 1e6 * whole["program_seconds"] for event in events)


def test_inductors_kernels_are_profiled_and_named_once(tmp_path):
    (tmp_path / "model.py").write_text(f"""
import torch
compiled = torch.compile(lambda x: x.sin() + 1, options={{"cpu_backend": "triton"}})
x = torch.randn(1000, device="{DEVICE}")
compiled(x)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
    compiled(x)
print([event.count for event in profile.key_averages() if event.key.startswith("triton_poi_fused")])
""")
    result = profile(tmp_path, "--json", "rows.json", "model.py")
    assert result.returncode == 0 and result.stdout.startswith("[1]\n"), result.stdout + result.stderr
    (row,) = json.loads((tmp_path / "rows.json").read_text())["kernels"]
    assert row["kernel"].startswith("triton_poi_fused") and (row["launches"], row["bytes"]) == (2, 16000)


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("--most 3", 2, "name a program"),
        ("--trace absent/trace.json x.py", 2, "cannot write 'absent/trace.json'"),
        ("-c pass", 1, "launched no kernel"),
    ],
)
def test_bad_command_lines(tmp_path, line, status, complaint):
    result = profile(tmp_path, *line.split())
    assert result.returncode == status and complaint in result.stderr
