"""Binding arguments, reading arrays, and what is refused."""

import collections
import enum
import gc
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import tegula
import tegula.language as tl
from tegula.errors import ArgumentError, CompilationError, KernelFault
from tegula.tools.tensor_descriptor import TensorDescriptor


@tegula.jit
def fill(out, value, n=8, BLOCK: tl.constexpr = 8):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, value, mask=i < n)


@tegula.jit
def copy(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i))


def test_positional_keyword_and_default_arguments(device):
    out = torch.zeros(16, device=device)
    fill[(1,)](out, 2.0)
    assert out.tolist() == [2] * 8 + [0] * 8
    fill[(4,)](BLOCK=4, n=13, value=3.0, out=out)
    assert out.tolist() == [3] * 13 + [0] * 3
    fill[(1,)](out, **{"".join(["val", "ue"]): 4.0, "n": 2})
    assert out[:3].tolist() == [4, 4, 3]


def test_parameter_may_have_the_name_of_an_option():
    @tegula.jit
    def probe(debug, num_warps: tl.constexpr):
        tl.store(debug, num_warps)

    out = torch.zeros(2)
    assert probe[(1,)](debug=out, num_warps=2).metadata.num_warps == 2
    assert out.tolist() == [2, 0]


def test_grid_forms(device):
    @tegula.jit
    def count(out, BLOCK: tl.constexpr):
        tl.atomic_add(out, 1)

    grids = [((3,), 3), ([2, 3], 6), ((2, 3, np.int64(4)), 24), ((5, 0), 0), (lambda meta: (meta["BLOCK"], 2), 14)]
    for grid, programs in [*grids, ((2, 3, 1, 1, 1), 6)]:
        out = torch.zeros(1, dtype=torch.int32, device=device)
        count[grid](out, BLOCK=7)
        assert out.item() == programs


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (4, "must be a sequence of integers, not int"),
        (None, "must be a sequence of integers, not NoneType"),
        ((), "1 to 3 extents, not 0"),
        ((1, 1, 1, 2), "1 to 3 extents, not 4"),
        ((2.0,), "item 0 is a float"),
        ((1, -1), r"from 0 to 2147483647, not \(1, -1\)"),
        ((2**31,), "from 0 to 2147483647"),
        (lambda meta: "x", "item 0 is a str"),
    ],
)
def test_bad_grid_is_refused(grid, message):
    out = torch.zeros(8)
    with pytest.raises(ArgumentError, match=f"fill: the grid.*{message}"):
        fill[grid](out, 1.0)
    assert not out.any()


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "missing argument 'value'"),
        ((1.0, 8, 8, 8), {}, "takes 4 arguments, but was given 5"),
        ((1.0,), {"value": 2.0}, "argument 'value' twice"),
        ((1.0,), {"BLOCK_SIZE": 8}, "no parameter 'BLOCK_SIZE'"),
        (("one",), {}, "argument 'value': a str is not a number.*tl.constexpr"),
        (([1.0],), {}, "argument 'value': a list"),
        ((tl.float32,), {}, "argument 'value': a dtype"),
        ((2**64,), {}, "argument 'value': 18446744073709551616 does not fit 64 bits"),
        ((-(2**63) - 1,), {}, "does not fit 64 bits"),
        ((torch.zeros(1, dtype=torch.complex64),), {}, "cannot take an array of torch.complex64"),
        ((np.zeros(1, ">f4"),), {}, "cannot take an array of >f4"),
        ((1.0,), {"num_warps": 3}, "num_warps must be a power of 2"),
        ((1.0,), {"num_stages": "2"}, "num_stages must be an integer"),
    ],
)
def test_bad_argument_is_refused(args, kwargs, message):
    out = torch.zeros(8)
    with pytest.raises(ArgumentError, match=message):
        fill[(1,)](out, *args, **kwargs)
    assert not out.any()


class Level(enum.IntEnum):
    HIGH = 6


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        (-(2**31), "i32"),
        (2**31, "i64"),
        (-(2**63), "i64"),
        (2**63, "u64"),
        (True, "u1"),
        (np.bool_(True), "u1"),
        (0.5, "fp32"),
        (np.float32(0.5), "fp32"),
        (np.int64(5), "i32"),
        (Level.HIGH, "i32"),
    ],
)
def test_scalar_types(value, spelling):
    out = np.zeros(8, np.float64)
    assert fill[(1,)](out, value).src.signature["value"] == spelling
    assert out[0] == float(value)


def test_annotations_fix_a_scalar_type(device):
    @tegula.jit
    def typed(out, a: tl.int64, b: tl.float64, c: "tl.uint8", d: tl.bfloat16, e: tl.int8):
        tl.store(out, a << 40)
        tl.store(out + 1, b)
        tl.store(out + 2, c)
        tl.store(out + 3, d)
        tl.store(out + 4, e)

    out = torch.zeros(5, dtype=torch.float64, device=device)
    typed[(1,)](out, 1, 0.1, 200, 3, -5)
    assert out.tolist() == [2**40, 0.1, 200, 3, -5]
    with pytest.raises(ArgumentError, match="'c': 256 does not fit uint8"):
        typed[(1,)](out, 1, 0.1, 256, 3, -5)
    with pytest.raises(ArgumentError, match=r"'a': expected i64, not 1\.5"):
        typed[(1,)](out, 1.5, 0.1, 2, 3, -5)


class Pointer:
    def __init__(self, array):
        self.array, self.dtype = array, str(array.dtype)

    def data_ptr(self):
        return self.array.ctypes.data


class Exported:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **settings):
        return self.array.__dlpack__(**settings)


class ExportedByAnOldLibrary(Exported):
    def __dlpack__(self):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy, Pointer, Exported, ExportedByAnOldLibrary])
@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float16, np.float64])
def test_kinds_of_array(wrap, dtype):
    x, out = (np.arange(12) % 3).astype(dtype), np.zeros(12, np.float32)
    copy[(1,)](wrap(x[1:]), wrap(out[2:]), 8)
    np.testing.assert_array_equal(out, [0, 0, *x[1:9], 0, 0])


class Copying(Exported):
    """Its capsule alone keeps the memory alive."""

    def __dlpack__(self):
        return self.array.copy().__dlpack__()


class Unshareable:
    def __dlpack__(self, *, copy=None, **settings):
        raise BufferError(f"copy is {copy}")


def test_dlpack_memory_lasts_through_the_launch_or_is_refused():
    out = np.zeros(8, np.float32)
    copy[(1,)](Copying(np.ones(1 << 24, np.float32)), out, 8)
    assert out.all()
    with pytest.raises(ArgumentError, match="cannot share its memory: copy is False"):
        copy[(1,)](out, Unshareable(), 8)


def test_parameter_that_needs_a_gradient_is_an_array(device):
    x, out = torch.nn.Parameter(torch.randn(8, device=device).bfloat16()), torch.zeros(8, device=device)
    copy[(1,)](x, out, 8)
    assert torch.equal(out, x.float())


def test_read_only_array_may_be_read_but_not_written():
    frozen, out = np.ones(8, np.float32), np.zeros(8, np.float32)
    frozen.flags.writeable = False
    copy[(1,)](frozen, out, 8)
    assert out.all()
    with pytest.raises(ArgumentError, match="'out' is read-only"):
        copy[(1,)](out, frozen, 8)


def test_read_only_array_beside_a_loaded_pointer():
    @tegula.jit
    def mark(table, direct):
        tl.store(tl.load(table).to(tl.pointer_type(tl.int64)), 1)
        tl.store(direct, 2)

    out = np.zeros(2, np.int64)
    table = np.array([out.ctypes.data])
    table.flags.writeable = False
    mark[(1,)](table, out[1:])
    assert out.tolist() == [1, 2]
    with pytest.raises(ArgumentError, match="'direct' is read-only"):
        mark[(1,)](table, table)


def freed(offset):
    x = torch.zeros(64)[offset:]
    x.untyped_storage().resize_(0)
    return x


WITHOUT_MEMORY = {
    "meta": lambda offset: torch.empty(64, device="meta")[offset:],
    "freed": freed,
    "fake": lambda offset: FakeTensorMode().from_tensor(torch.zeros(64)[offset:]),
    "wrapper": lambda offset: TwoTensor(torch.zeros(64), torch.zeros(64))[offset:],
    "reinterpreted": lambda offset: tegula.reinterpret(freed(offset), tl.int32),
}


@pytest.mark.parametrize("offset", [0, 32])
@pytest.mark.parametrize("kind", WITHOUT_MEMORY)
def test_array_without_memory_is_refused(kind, offset):
    with pytest.raises(ArgumentError, match="'x' has no memory"):
        copy[(1,)](WITHOUT_MEMORY[kind](offset), torch.zeros(8), 8)


@pytest.mark.filterwarnings("ignore:Accessing the data pointer of FakeTensor")
@pytest.mark.parametrize("keeping", [{}, {"restore_value": ["x"]}, {"reset_to_zero": ["x"]}])
@pytest.mark.parametrize("offset", [0, 32])
@pytest.mark.parametrize("kind", WITHOUT_MEMORY)
def test_autotuner_does_not_touch_an_array_without_memory(kind, offset, keeping):
    @tegula.autotune([tegula.Config({"N": 4}), tegula.Config({"N": 8})], key=[], **keeping)
    @tegula.jit
    def double(x, N: tl.constexpr):
        tl.store(x + tl.arange(0, N), tl.load(x + tl.arange(0, N)) * 2)

    with pytest.raises(ArgumentError, match="'x' has no memory"):
        double[(1,)](WITHOUT_MEMORY[kind](offset))


def test_reinterpret(device):
    bits, out = torch.full((8,), 0x3C00, dtype=torch.int16, device=device), torch.zeros(8, device=device)
    copy[(1,)](tegula.reinterpret(bits, tl.float16), out, 8)
    assert out.tolist() == [1] * 8


def test_device_array():
    x = tegula.DeviceArray.from_numpy(np.arange(8, dtype=np.int32))
    out = tegula.DeviceArray((2, 4), np.float32)
    copy[(1,)](x, out, 8)
    assert out.numpy().tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]
    twin = pickle.loads(pickle.dumps(out))
    assert twin.data_ptr() != out.data_ptr() and twin.numpy().tolist() == out.numpy().tolist()
    with pytest.raises(ArgumentError, match="shape"):
        out.copy_(np.zeros(3))


Pair = collections.namedtuple("Pair", ["array", "step"])


def test_tuples_nest(device):
    @tegula.jit
    def gather(pair, rest):
        i = tl.arange(0, 4)
        tl.static_assert(rest[1][0] is None)
        tl.store(rest[0] + i, tl.load(pair.array + i * pair.step) + rest[1][1])

    x, out = torch.arange(16.0, device=device), torch.zeros(4, device=device)
    for step in (1, 3, 4):
        gather[(1,)](Pair(x, step), (out, (None, 0.5)))
        assert torch.equal(out, x[::step][:4] + 0.5)


def test_descriptor(device):
    @tegula.jit
    def corner(source, out):
        tl.store(out + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :], source.load([2, 8]))

    x, out = torch.randn(5, 12, device=device), torch.zeros(4, 8, device=device)
    descriptor = TensorDescriptor.from_tensor(x, [4, 8])
    compiled = corner[(1,)](descriptor, out)
    assert torch.equal(out, torch.nn.functional.pad(x[2:, 8:], (0, 4, 0, 1)))
    with pytest.raises(ArgumentError, match=r"block shape \[4, 8\]"):
        compiled[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), out)
    descriptor.strides = [11, 1]
    with pytest.raises(ArgumentError, match="multiples of 16 bytes"):
        corner[(1,)](descriptor, out)


def test_warm_launch_runs_no_python():
    x, y = torch.zeros(8), np.zeros(8, np.float32)
    frames = []
    for profile in (None, lambda frame, event, arg: frames.append(frame.f_code.co_name) if event == "call" else None):
        sys.setprofile(profile)
        copy[(1,)](x, y, N=8, num_warps=2)
        sys.setprofile(None)
    assert frames == []


def test_target_is_read_on_each_launch(monkeypatch):
    out = torch.zeros(8)
    for name, arch in [("interpreter", "interpreter"), ("sim:sm_80", 80), ("interpreter", "interpreter")]:
        monkeypatch.setenv("TEGULA_TARGET", name)
        assert fill[(1,)](out, 1.0).metadata.target.arch == arch
    for name, message in [("gpu", "unknown target 'gpu'"), ("sm_90", "sim:sm_90 simulates")]:
        monkeypatch.setenv("TEGULA_TARGET", name)
        with pytest.raises(ArgumentError, match=message):
            fill[(1,)](out, 1.0)


def test_simulator_knows_where_storage_ends(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_90")
    for make in (torch.zeros, lambda n: np.zeros(n, np.float32)):
        fill[(1,)](make(8)[:2], 1.0)
        with pytest.raises(KernelFault):
            fill[(1,)](make(7), 1.0)


def test_threads_compile_and_launch_at_once():
    kernel = tegula.jit(fill.fn)
    outs = [torch.zeros(8) for _ in range(6)]

    def work(index):
        for _ in range(50):
            kernel[(8,)](outs[index], float(index), BLOCK=1 << index % 2)

    threads = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [out.tolist() for out in outs] == [[index] * 8 for index in range(6)]


def test_overridden_run_and_hooks_see_the_launch():
    seen = []

    class Logged(tegula.JITFunction):
        def run(self, *args, **kwargs):
            seen.append(kwargs["grid"])
            return super().run(*args, **kwargs)

    kernel, out = Logged(fill.fn), torch.zeros(8)
    kernel.add_pre_run_hook(lambda *args, **kwargs: seen.append(kwargs))
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.launch_exit_hook = lambda details: seen.append(details.get()["name"])
        kernel[(1,)](out, value=2.0)
    assert seen == [{"value": 2.0}, (1,), "fill"]
    assert out.tolist() == [2] * 8
    fill[(1,)](out, 1.0)
    assert len(seen) == 3


def test_kernel_and_arguments_are_freed():
    kernel, out = tegula.jit(fill.fn), torch.zeros(8)
    references = [weakref.ref(kernel[(1,)](out, 1.0)), weakref.ref(kernel), weakref.ref(out)]
    del out
    assert references[2]() is None
    del kernel
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_calling_a_kernel_and_missing_source_are_explained():
    with pytest.raises(RuntimeError, match=r"fill\[grid\]"):
        fill(torch.zeros(8), 1.0)
    scope = {}
    exec(compile("def ghost(): pass", "<nowhere>", "exec"), scope)
    with pytest.raises(CompilationError, match=r"^cannot find the source of ghost"):
        tegula.jit(scope["ghost"]).warmup()


def test_integer_helpers():
    assert [tegula.next_power_of_2(n) for n in (0, 1, 2, 3, 1000, 2**40 + 1)] == [0, 1, 2, 4, 1024, 2**41]
    assert [tegula.cdiv(n, 4) for n in (0, 1, 4, tl.constexpr(5))] == [0, 1, 1, 2]
