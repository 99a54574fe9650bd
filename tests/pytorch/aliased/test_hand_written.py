"""Hand-written kernels inside compiled functions."""

import importlib
import io
import itertools
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from against_eager import assert_matches_eager, outcome
from triton.language import load
from triton.language.extra import libdevice
from triton.language.extra.libdevice import copysign
from triton.tools.tensor_descriptor import TensorDescriptor

GAIN: tl.constexpr = tl.constexpr(2)


@triton.jit
def squash(x):
    return copysign(libdevice.tanh(x), x) * GAIN


@triton.jit
def blend(x, y, out, n, weight, DTYPE: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    result = squash(load(x + i, i < n).to(DTYPE)) * weight
    if y is not None:
        result += tl.load(y + i, i < n)
    tl.store(out + i, result, i < n)


def blended(kernel, x, y, **constants):
    out = torch.empty_like(x)
    kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, out, x.numel(), 0.5, tl.float32, **constants)
    return out


def names(launched):
    return {kernel.fn.__name__ for kernel in launched}


def test_kernel_between_generated_ones(device, launched):
    def function(x, y):
        return blended(blend, blended(blend, x.sin(), None, BLOCK=64), y, BLOCK=32, num_warps=1).sum(0)

    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for rows in (7, 20):
        x, y = torch.randn(2, rows, 33, device=device).unbind()
        torch.testing.assert_close(compiled(x, y), (x.sin().tanh().tanh() + y).sum(0))
    assert "blend" in names(launched) and len(names(launched)) > 1


def test_autotuned_kernel_that_updates_its_input(device, launched):
    configs = [triton.Config({"BLOCK": block}, num_warps=block // 64) for block in (64, 256)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["out"])(blend)

    @torch.compile(fullgraph=True)
    def function(x):
        before = x + 1
        tuned[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, None, x, x.numel(), 0.5, tl.float32)
        return before, x + 1

    x = torch.randn(1000, device=device)
    wanted = (x + 1, x.tanh() + 1), x.tanh()
    torch.testing.assert_close((function(x), x), wanted)
    assert "blend" in names(launched)


@triton.jit
def enlist(BLOCK: tl.constexpr, nothing, count, rows, stride, marks):
    place = tl.atomic_add(count, 1)
    tl.store(rows + place * stride, tl.load(rows + place * stride) + 1)
    tl.store(marks + tl.arange(0, BLOCK), BLOCK)


def tuned_anew(kernel):
    """With other configurations each time, so that no stored result stands in for the trials."""
    stages = next(_stages)
    return triton.autotune([triton.Config({"BLOCK": block}, num_stages=stages) for block in (2, 4)], key=[])(kernel)


_stages = itertools.count(1)


def test_trials_leave_no_trace(device):
    tuned = tuned_anew(enlist)

    @torch.compile(fullgraph=True)
    def function(count, rows, marks):
        tuned[(1,)](nothing=None, count=count, rows=rows, stride=rows.stride(0), marks=marks)

    pool = torch.zeros(1 << 23, device=device)
    count, marks = torch.ones(1, dtype=torch.int32, device=device), torch.zeros(4, device=device)
    function(count, pool[1001:1009:2], marks)
    assert (count.item(), pool.nonzero().tolist(), pool[1003].item()) == (2, [[1003]], 1)
    assert marks.tolist() in ([2, 2, 0, 0], [4, 4, 4, 4])


@triton.jit
def bump_through(table, x, BLOCK: tl.constexpr):
    pointer = tl.load(table).to(x.dtype)
    tl.store(pointer, tl.load(pointer) + 1)


def test_a_write_through_a_loaded_pointer_happens_once(device):
    x, tuned = torch.zeros(4, device=device), tuned_anew(bump_through)
    torch.compile(lambda table, y: tuned[(1,)](table, y))(torch.tensor([x.data_ptr()], device=device), x + 1)
    assert x.tolist() == [1, 0, 0, 0]


def test_each_function_of_the_language_is_where_it_says():
    """PyTorch writes an import for each one that a kernel uses by name."""
    for module_name in [name for name in sys.modules if name.startswith("triton.language") and "._" not in name]:
        for name, item in vars(sys.modules[module_name]).items():
            if getattr(item, "__name__", None) == name and "language" in getattr(item, "__module__", ""):
                assert item.__module__.startswith("triton.") and getattr(sys.modules[item.__module__], name) is item


@triton.jit
def put(pointer):
    tl.store(pointer, 1)


@triton.jit
def write_somehow(read, n, first, HOW: tl.constexpr, nothing, second):
    value = tl.load(read)
    distance = (second.to(tl.int64) - first.to(tl.int64)) // 4
    if HOW == "in a callee":
        put(first + value)
    elif HOW == "for another n":
        if n > 1000:
            put(second)
    elif HOW == "in a loop that swaps pointers":
        for _ in range(n):
            put(first)
            first, second = second, first
    elif HOW == "through a select":
        put(tl.where(value > 0, first, second))
    elif HOW == "through an integer":
        put((first.to(tl.int64) + 4).to(first.dtype))
    elif HOW == "at a narrowed distance":
        put(first + distance.to(tl.int32))
    elif HOW == "at a summed distance":
        put(first + tl.sum(tl.where(tl.arange(0, 4) == n, distance, 0)))
    elif HOW == "at scanned distances":
        put(first + tl.cumsum(tl.where(tl.arange(0, 4) == 0, distance, 1)))
    elif HOW == "at a distance that fills a load":
        put(first + tl.load(read, n > 5, distance.to(tl.int32)))
    elif HOW == "by an atomic":
        tl.atomic_max(second, value)
    elif HOW == "by compare and swap":
        tl.atomic_cas(first, 0, value)
    elif HOW == "through a block pointer":
        tl.store(tl.make_block_ptr(second, [n], [1], [0], [4], [0]), tl.full([4], 1, tl.int32), boundary_check=[0])
    elif HOW == "through a descriptor":
        tl.make_tensor_descriptor(first, [4, 4], [4, 1], [4, 4]).store([0, 0], tl.full([4, 4], 1, tl.int32))
    elif HOW == "through a loaded address":
        put(tl.load(read.to(tl.pointer_type(tl.int64))).to(first.dtype))


def written_by(kernel, arguments, descriptors=None):
    from torch._higher_order_ops import triton_kernel_wrap as wrap

    if hasattr(wrap, "identify_mutated_tensors"):
        return set(wrap.identify_mutated_tensors(kernel, arguments, descriptors or {}))
    accesses = wrap.identify_accessed_tensors(kernel, arguments, descriptors or {})
    return {write.name for write in accesses.read_writes.writes}


@pytest.mark.parametrize(
    ("how", "written"),
    [
        ("not at all", ""),
        ("in a callee", "first"),
        ("for another n", "second"),
        ("in a loop that swaps pointers", "first second"),
        ("through a select", "first second"),
        ("through an integer", "first"),
        ("at a narrowed distance", "first second"),
        ("at a summed distance", "first second"),
        ("at scanned distances", "first second"),
        ("at a distance that fills a load", "first second"),
        ("by an atomic", "second"),
        ("by compare and swap", "first"),
        ("through a block pointer", "second"),
        ("through a descriptor", "first"),
        ("through a loaded address", "read first second"),
    ],
)
def test_pytorch_learns_what_is_written(how, written):
    x = torch.zeros(16, dtype=torch.int32)
    arguments = {"read": x, "first": x, "second": x, "n": 1, "HOW": how, "nothing": None}
    assert written_by(write_somehow, arguments) == set(written.split())


@triton.jit
def sum_in_parts(x, total, partial, PARTS: tl.constexpr):
    tl.static_assert(PARTS < 3)
    tl.store(total, tl.load(x) + tl.load(x + 1))
    if PARTS == 2:
        tl.store(partial, tl.load(x))


def test_pytorch_learns_what_any_configuration_writes():
    tuned = triton.autotune([triton.Config({"PARTS": parts}) for parts in (1, 3, 2)], key=[])(sum_in_parts)
    arguments = dict.fromkeys(["x", "total", "partial"], torch.zeros(2))
    assert written_by(tuned, arguments) == written_by(tuned, arguments | {"PARTS": 1}) == {"total", "partial"}


@triton.jit
def put_in_first(arrays):
    put(arrays[0])


def test_a_tensor_that_pytorch_cannot_see_is_refused(device):
    @torch.library.triton_op("tegula_tests::one", mutates_args=())
    def one(x: torch.Tensor) -> torch.Tensor:
        out = torch.zeros_like(x)
        torch.library.wrap_triton(put_in_first)[(1,)]((out,))
        return out

    x = torch.zeros(1, device=device)
    assert one(x).item() == 1
    with pytest.raises(Exception, match="cannot trace the tensors inside the argument 'arrays'"):
        torch.compile(lambda x: one(x) + 1, fullgraph=True)(x)


@triton.jit
def double_tiles(source, n, destination):
    at = [tl.program_id(0) * 16, 0]
    destination.store(at, source.load(at) * n)


def test_descriptors_from_the_host(device, launched):
    if device == "cpu":
        # PyTorch knows descriptors only where there is a GPU, and must still hear of the write.
        x = torch.zeros(16, 16)
        tiles = dict.fromkeys(("source", "destination"), ("stable", ([16, 16],)))
        assert "destination" in written_by(double_tiles, {"source": x, "n": 2, "destination": x}, tiles)
        return

    def function(x):
        out = torch.zeros_like(x)
        double_tiles[(4,)](TensorDescriptor.from_tensor(x, [16, 32]), 2, TensorDescriptor.from_tensor(out, [16, 32]))
        return out + 1

    x = torch.randn(64, 32, device=device)
    torch.testing.assert_close(torch.compile(function, fullgraph=True)(x), 2 * x + 1)
    assert "double_tiles" in names(launched)


@pytest.fixture
def operators(monkeypatch):
    """The example's: each is a `triton_op` with a registered backward kernel."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples/gpt")
    return importlib.import_module("operators")


def test_operators_with_backward_kernels(operators, device, launched):
    def ours(x, gain, bias, k, v, labels):
        q = operators.layer_norm(x.flatten(0, 1), gain, bias)[0].view_as(x)
        return operators.cross_entropy(operators.attention(q, k, v)[0].flatten(0, 1)[:, :27].contiguous(), labels)[0]

    def theirs(x, gain, bias, k, v, labels):
        attended = F.scaled_dot_product_attention(F.layer_norm(x, (32,), gain, bias), k, v, is_causal=True)
        return F.cross_entropy(attended.flatten(0, 1)[:, :27], labels, reduction="none")

    shapes = (2, 96, 32), (32,), (32,), (2, 96, 32), (2, 96, 32)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    inputs.append(torch.randint(27, (192,), device=device))
    with triton.knobs.language.scope():
        triton.knobs.language.fp32_default = "ieee"
        torch.testing.assert_close(outcome(ours, inputs), outcome(theirs, inputs), rtol=1e-4, atol=1e-4)
        assert_matches_eager(theirs, *inputs, compiled=torch.compile(ours, fullgraph=True), tolerance=1e-4)
    for name in ("layer_norm", "attention", "cross_entropy"):
        assert {name, f"{name}_backward"} <= names(launched)


def test_exported_program_names_the_variant_that_ran():
    @triton.jit
    def fill(out, COUNT: tl.constexpr):
        tl.store(out + tl.arange(0, COUNT), 1)

    class Module(torch.nn.Module):
        def forward(self, x):
            out = x + 1
            torch.library.wrap_triton(fill)[(1,)](out, 8)
            return out

    x = torch.randn(16)
    hashes = {count: fill[(1,)](x, count).hash for count in (4, 8, 16)}
    saved = io.BytesIO()
    torch.export.save(torch.export.export(Module(), (x,)).run_decompositions(), saved)
    assert f"fill_{hashes[8]}".encode() in saved.getvalue()
