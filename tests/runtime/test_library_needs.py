"""What serving engines and kernel libraries use of Triton beyond its public API."""

import copy
import dataclasses
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import tegula
import tegula.language as tl
from tegula import knobs
from tegula.compat import cache
from tegula.compat.backends.amd import compiler as amd
from tegula.compat.backends.nvidia import compiler as nvidia
from tegula.compat.native import libtriton
from tegula.compiler import ASTSource
from tegula.compiler._disassembly import find_nvdisasm
from tegula.compiler._programs import ptxas_paths
from tegula.errors import ArgumentError, CompilationError, PTXASError, UnsupportedError
from tegula.runtime import jit
from tegula.tools import disasm
from tegula.tools.ragged_tma import atomic_add_ragged, create_ragged_descriptor, load_ragged, store_ragged

OFFSET = tl.constexpr(5)


def move(src, dst, n, BLOCK: tl.constexpr = 64):
    at = tl.arange(0, BLOCK)
    tl.store(dst + at, tl.load(src + at, at < n), at < n)


SOURCE = ASTSource(tegula.jit(move), {"src": "*fp32", "dst": "*fp32", "n": "i32"})


@pytest.fixture
def compilations():
    events = []
    with knobs.runtime.scope():
        knobs.runtime.jit_post_compile_hook = lambda **event: events.append(event)
        yield events


# Warming up


@dataclasses.dataclass
class StandIn:
    dtype: torch.dtype
    device: torch.device
    is_aligned: bool

    def data_ptr(self):
        return 0 if self.is_aligned else 1


def key_of(kernel, *args, **kwargs):
    _, keys, _, _, binder = kernel.device_caches[0]
    _, specialization, options = binder(*args, **kwargs)
    return jit.compute_cache_key(keys, specialization, options)


def test_warming_each_key_once_leaves_nothing_to_compile(device, compilations):
    kernel = tegula.jit(move)
    aligned, unaligned = (StandIn(torch.float32, torch.device(device), flag) for flag in (True, False))
    cases = {key_of(kernel, src, aligned, n): (src, aligned, n) for src in (aligned, unaligned) for n in (2, 3, 16, 48)}
    with ThreadPoolExecutor(2) as pool, tegula.AsyncCompileMode(pool):
        for case in cases.values():
            kernel.warmup(*case, grid=(1,))
    assert len(compilations) == len(cases) == 4

    values = torch.arange(80.0, device=device)
    for start, n in [(0, 7), (1, 32), (2, 12), (4, 64)]:
        out = torch.zeros(n, device=device)
        assert key_of(kernel, values[start:], out, n) in cases
        kernel[(1,)](values[start:], out, n)
        assert torch.equal(out, values[start : start + n])
    assert len(compilations) == 4
    kernel[(1,)](values, out, 1)
    assert [event["fn"].name for event in compilations[4:]] == ["move"]
    with pytest.raises(ArgumentError, match="memory"):
        kernel[(1,)](unaligned, out, 2)


def test_stand_ins_for_any_gpu_warm_the_simulator(monkeypatch, compilations):
    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_90")
    kernel, stand_in = tegula.jit(move), StandIn(torch.float32, torch.device("cuda"), True)
    kernel.warmup(stand_in, stand_in, 5, grid=(1,))
    values, out = torch.arange(5.0), torch.zeros(5)
    kernel[(1,)](values, out, 5)
    assert torch.equal(out, values)
    assert len(compilations) == 1


def test_keys_differ_where_variants_do():
    x, kernel, general = torch.zeros(4), tegula.jit(move), tegula.jit(move, do_not_specialize=["n"])
    sizes = (1, 2, 16, 1 << 40, 2.0, None, (1, 2), (2, 1))
    keys = [key_of(kernel, x, x, n) for n in sizes]
    keys += [key_of(kernel, x, x, 2, **more) for more in ({"BLOCK": 1}, {"BLOCK": True}, {"num_warps": 8})]
    keys.append(key_of(kernel, x, x.half(), 2))
    assert len(set(keys)) == len(keys)
    assert key_of(kernel, x, x, 2) == key_of(kernel, BLOCK=64, n=3, dst=x, src=x)
    assert len({key_of(general, x, x, n) for n in (1, 2, 16)}) == 1


def test_a_library_compiles_a_launch_s_variant_itself():
    kernel, x, out = tegula.jit(move), torch.arange(16.0), torch.zeros(16)
    _, _, target, backend, binder = kernel.device_caches[x.device]
    keywords = {"BLOCK": 16, "num_warps": 2}
    options, *description = kernel._pack_args(backend, keywords, *binder(x, out, 16, **keywords))
    compiled = kernel.compile(kernel.ASTSource(kernel, *description), target="cpu", options=vars(options))
    compiled[(1,)](x, out, 16)
    assert torch.equal(out, x) and target == backend.target
    assert compiled.hash == kernel.warmup(x, out, 16, **keywords).hash

    text = jit.serialize_specialization_data(f"{__name__}.move", *description, options, "key", target)
    assert kernel.preload(text).src.hash() == compiled.src.hash()


def test_clearing_the_device_caches_compiles_again(compilations):
    kernel, x = tegula.jit(move), torch.zeros(4)
    for _ in range(2):
        kernel[(1,)](x, x, 4)
        assert [len(entry[0]) for entry in kernel.device_caches.values()] == [1]
        kernel.device_caches.clear()
    assert len(compilations) == 2


def test_an_assigned_device_cache_lasts_until_they_are_cleared():
    kernel = tegula.jit(move)
    entry = kernel.device_caches[0]._replace(keys={"mine": ""})
    kernel.device_caches[3] = entry
    assert kernel.device_caches[3] is entry
    assert not kernel.device_caches[0].keys
    kernel.device_caches.clear()
    assert not kernel.device_caches[3].keys


def test_own_jobs_join_a_parallel_compilation():
    received = []
    with ThreadPoolExecutor(1) as pool:
        with tegula.AsyncCompileMode(pool) as mode:
            futures = [mode.submit(word[0], word.upper, received.append) for word in ("ab", "ac", "d")]
        assert [future.result() for future in futures] == ["AB", "AB", "D"]
        with pytest.raises(ZeroDivisionError), tegula.AsyncCompileMode(pool) as mode:
            mode.submit("key", lambda: 1 / 0, received.append)
    assert received == ["AB", "D"]


# Kernels as objects


def test_a_kernel_made_from_text_may_name_its_template_s_file():
    def made(out):
        pass

    kernel = tegula.jit(made)
    kernel._unsafe_update_src("def made(out):\n    tl.store(out, unknown)\n")
    kernel.starting_line_number = 17
    kernel.fn.__code__ = kernel.fn.__code__.replace(co_filename="template.py")
    with pytest.raises(tegula.CompilationError, match=r"template\.py:18:"):
        kernel[(1,)](torch.zeros(1))


def test_a_kernel_made_from_text_follows_its_globals(monkeypatch):
    def template(out):
        pass

    kernel, out = tegula.jit(template), torch.zeros(1)
    text = "def template(out):\n    tl.store(out, OFFSET)\n"
    kernel._unsafe_update_src(text)
    kernel.raw_src = text.splitlines(keepends=True)
    kernel[(1,)](out)
    key = kernel.cache_key
    monkeypatch.setitem(globals(), "OFFSET", tl.constexpr(6))
    assert out.item() == 5 and "".join(kernel.raw_src) == text and kernel.cache_key != key


@tegula.autotune([tegula.Config({})], key=[])
@tegula.heuristics({"VALUE": lambda arguments: 3})
@tegula.jit
def decorated(out, VALUE: tl.constexpr):
    tl.store(out, VALUE + OFFSET)


def test_kernels_are_pickled_by_name(monkeypatch):
    layers = [decorated, decorated.fn, decorated.fn.fn]
    for layer in layers:
        assert pickle.loads(pickle.dumps(layer)) is layer
        assert vars(copy.copy(layer)).keys() <= vars(layer).keys() and copy.copy(layer) is not layer
    assert copy.deepcopy(decorated).cache is not decorated.cache

    sent = pickle.dumps(decorated)
    program = "import numpy, pickle, sys; x = numpy.zeros(1); pickle.load(sys.stdin.buffer)[(1,)](x); print(x)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True, env=environment)
    assert result.stdout == b"[8.]\n", result.stderr
    monkeypatch.setitem(globals(), "OFFSET", tl.constexpr(6))
    assert pickle.dumps(decorated) != sent


@pytest.mark.parametrize("dtype", [torch.float8_e8m0fnu, torch.float4_e2m1fn_x2])
def test_microscaling_tensors_are_bytes(device, dtype):
    codes = torch.arange(200, 240, dtype=torch.uint8, device=device)
    out, kernel = torch.zeros_like(codes), tegula.jit(move)
    compiled = kernel[(1,)](codes.view(dtype)[3:], out.view(dtype), 37)
    assert torch.equal(out[:37], codes[3:]) and compiled.src.signature["src"] == "*u8"
    assert kernel.warmup(dtype, dtype, 37).src.signature["dst"] == "*u8"


# Ragged descriptors


@tegula.jit
def through_slices(source, stored, added, seen, start, length, row):
    block = load_ragged(source, start, length, [1, row, 0], ragged_dim=1)
    tl.store(seen + tl.arange(0, 128), block.reshape(128))
    store_ragged(stored, start, length, [1, row, 0], block + 1, ragged_dim=1)
    atomic_add_ragged(added, start, length, [1, row, 0], block + 1, ragged_dim=1)


def test_ragged_accesses_stay_in_their_slice(device):
    source = torch.arange(1.0, 1 + 3 * 20 * 16, device=device).reshape(3, 20, 16)
    # Within the slice, over its end, before its start, an empty one, and one that overruns the tensor.
    for start, length, row in [(2, 14, 3), (7, 5, 2), (7, 5, -3), (7, 0, 2), (17, 9, 0)]:
        stored, added, seen = torch.zeros_like(source), torch.ones_like(source), torch.ones(8, 16, device=device)
        descriptors = [create_ragged_descriptor(x, [1, 8, 16], ragged_dim=-2) for x in (source, stored, added)]
        through_slices[(1,)](*descriptors, seen, start, length, row)
        block, written = torch.zeros_like(seen), torch.zeros_like(source)
        for i in range(8):
            if 0 <= row + i < min(length, 20 - start):
                block[i] = source[1, start + row + i]
                written[1, start + row + i] = block[i] + 1
        assert torch.equal(seen, block) and torch.equal(stored, written) and torch.equal(added, written + 1)


def test_the_last_axis_cannot_be_ragged():
    @tegula.jit
    def along_rows(source):
        load_ragged(source, 0, 4, [0, 0], ragged_dim=1)

    x = torch.zeros(8, 16)
    for axis in (1, -1, 2, -3):
        with pytest.raises(ArgumentError, match="an axis before the last"):
            create_ragged_descriptor(x, [8, 16], axis)
    with pytest.raises(CompilationError, match="an axis before the last"):
        along_rows[(1,)](create_ragged_descriptor(x, [8, 16]))


# Back ends and their programs


@pytest.mark.skipif(not ptxas_paths() or not find_nvdisasm(), reason="needs ptxas and nvdisasm")
def test_sass(tmp_path, monkeypatch):
    compiled = tegula.compile(SOURCE, "sm_90")
    lines = pickle.loads(pickle.dumps(compiled.asm))["sass"].splitlines()
    assert lines[0] == "Function:move" and "\tEXIT;" in lines and any("LDG.E" in line for line in lines)
    (tmp_path / "move.cubin").write_bytes(compiled.asm["cubin"])
    assert disasm.extract(tmp_path / "move.cubin", "move").splitlines() == lines
    with pytest.raises(ArgumentError, match="no function 'other', only move"):
        disasm.get_sass(compiled.asm["cubin"], "other")
    with pytest.raises(ArgumentError, match="cannot disassemble"):
        disasm.get_sass(b"not a cubin")
    with pytest.raises(KeyError):
        tegula.compile(SOURCE, "cpu").asm["sass"]
    monkeypatch.setenv("TRITON_NVDISASM_PATH", str(tmp_path / "absent"))
    with pytest.raises(UnsupportedError, match="there is no nvdisasm"):
        compiled.asm["sass"]


def test_the_assembler_s_version(tmp_path, monkeypatch):
    program = tmp_path / "ptxas"
    program.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 12.9, V12.9.86'\n")
    program.chmod(0o755)
    monkeypatch.setenv("TEGULA_PTXAS", str(program))
    assert nvidia.get_ptxas(90) == (str(program), "12.9")
    assert [nvidia.ptx_get_version(cuda) for cuda in ("11.8", "12.5", "12.6", "12.9", "13.2")] == [78, 85, 85, 88, 92]
    monkeypatch.setenv("TEGULA_PTXAS", "")
    with pytest.raises(PTXASError, match="there is no ptxas"):
        nvidia.get_ptxas(90)


@pytest.mark.parametrize(("kind", "own"), [(nvidia.CUDAOptions, "maxnreg"), (amd.HIPOptions, "waves_per_eu")])
def test_a_back_end_s_options_are_keywords_of_a_launch(kind, own):
    assert {"maxnreg", "waves_per_eu"} & {field.name for field in dataclasses.fields(kind)} == {own}
    x = torch.zeros(4)
    metadata = tegula.jit(move)[(1,)](x, x, 4, **vars(kind(num_stages=5))).metadata
    assert (metadata.num_stages, kind().num_warps) == (5, 4)


# Knobs


def test_always_compile_passes_over_the_disk_cache():
    def file_after_compiling():
        return Path(knobs.cache.dir, tegula.compile(SOURCE, "cpu").hash, "kernel.tegula").stat().st_ino

    first = file_after_compiling()
    assert file_after_compiling() == first
    with knobs.compilation.scope():
        knobs.compilation.always_compile = True
        assert file_after_compiling() != first


class Manager(cache.FileCacheManager):
    pass


def test_the_cache_manager_may_be_replaced(monkeypatch):
    with knobs.cache.scope():
        knobs.cache.manager_class = Manager
        assert type(cache.get_cache_manager("key")) is Manager
    assert knobs.cache.manager_class is None
    monkeypatch.setenv("TRITON_CACHE_MANAGER", f"{__name__}:Manager")
    assert type(cache.get_cache_manager("key")) is Manager
    monkeypatch.setenv("TRITON_CACHE_MANAGER", "Manager")
    with pytest.raises(ArgumentError, match="MODULE:CLASS"):
        cache.get_cache_manager("key")


def test_variables_that_change_code_are_listed(monkeypatch):
    before = libtriton.get_cache_invalidating_env_vars()
    for name in ("TRITON_F32_DEFAULT", "TEGULA_CPU", "TRITON_PRINT_AUTOTUNING", "TEGULA_CACHE_MB"):
        monkeypatch.setenv(name, "1")
    assert libtriton.get_cache_invalidating_env_vars() == before | {"TRITON_F32_DEFAULT": "1", "TEGULA_CPU": "1"}


def test_a_hook_on_triton_s_stages_is_refused():
    with pytest.raises(UnsupportedError, match="add_stages_inspection_hook"):
        knobs.runtime.add_stages_inspection_hook = print
    assert knobs.runtime.add_stages_inspection_hook is None
