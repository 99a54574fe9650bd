"""Naming, listing and compiling variants before they are launched."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tegula
import tegula.language as tl
from tegula.compiler import ASTSource, GPUTarget
from tegula.errors import ArgumentError, OutOfResources, UnsupportedError


def fill(x, pair, DTYPE: tl.constexpr):
    tl.store(x, tl.cast(pair[0] + pair[1], DTYPE))


def test_repr_names_each_variant(target):
    kernel = tegula.jit(fill, repr=lambda variant: f"fill<{variant.signature['x']}, {variant.constants['DTYPE']}>")
    x = torch.zeros(1, device=target.device)
    assert kernel[(1,)](x, (2.5, 4), tl.int8).name == "fill__fp32__int8_"
    assert x.item() == 6


def test_a_hook_s_description_preloads_the_same_variant(target):
    kernel, described = tegula.jit(fill), []
    x = torch.zeros(1, device=target.device)
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.jit_cache_hook = lambda **event: described.append(event["compile"]["specialization_data"])
        first = kernel.warmup(x, (1, 32), tl.int8, num_warps=2)
        assert list(kernel.device_caches[0][0].values()) == [first]
        kernel.device_caches[0][0].clear()
        assert kernel.warmup(x, (1, 32), tl.int8, num_warps=2) is not first
    assert tegula.jit(fill).preload(described[1]).hash == first.hash
    with pytest.raises(ArgumentError, match="cannot preload a variant of"):
        kernel.preload(described[0].replace("fill", "other"))


def test_hooks_hear_of_a_preloaded_variant_once(target):
    kernel, described = tegula.jit(fill), []
    x = torch.zeros(1, device=target.device)
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.jit_cache_hook = lambda **event: described.append(event["compile"]["specialization_data"])
        tegula.jit(fill).warmup(x, (2.5, 4), tl.int8)
        kernel.preload(described[0])
        kernel[(1,)](x, (2.5, 4), tl.int8)
        assert (x.item(), described) == (6, described[:1] * 2)
        kernel[(1,)](x, (2.5, 4), tl.int8, num_warps=2)
        assert len(described) == 3


def test_listings_under_tritons_names_spell_their_locations():
    compiled = tegula.jit(fill).warmup(torch.zeros(1), (1, 32), tl.int8)
    [store] = [line for line in compiled.asm["ttir"].splitlines() if line.lstrip().startswith("store ")]
    assert f' loc("{__file__}":{fill.__code__.co_firstlineno + 1}:' in store


def test_a_hook_is_told_where_a_renamed_kernel_can_be_found():
    kernel, events = tegula.jit(fill), []
    kernel.__module__, kernel.__qualname__ = "library", "renamed"
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.jit_cache_hook = lambda **event: events.append(event)
        first = kernel.warmup(torch.zeros(1), (1, 32), tl.int8)
    assert (events[0]["fn"].module, events[0]["fn"].name) == ("library", "renamed")
    assert kernel.preload(events[0]["compile"]["specialization_data"]).hash == first.hash


SOURCE = ASTSource(tegula.jit(fill), {"x": "*fp32", "pair": ("i32", "i32")}, {"DTYPE": tl.int8})


def test_arch_chooses_a_generation():
    assert ".target sm_80" in tegula.compile(SOURCE, "sm_90", {"arch": "sm80"}).asm["ptx"]
    with tegula.knobs.runtime.scope():
        tegula.knobs.runtime.override_arch = "sm90"
        assert ".target sm_90" in tegula.compile(SOURCE, "sm_86").asm["ptx"]
    with pytest.raises(ArgumentError, match="NVIDIA generation"):
        tegula.compile(SOURCE, "sm_90", {"arch": "gfx942"})


def test_amds_chips_are_named_as_triton_names_them():
    kernel = tegula.compile(SOURCE, GPUTarget("hip", "gfx942:sramecc+:xnack-", 64), {"num_warps": 2, "kpack": 2})
    facts = kernel.metadata
    assert (facts.target, facts.num_warps, facts.warp_size, facts.kpack) == (("hip", "gfx942", 64), 2, 64, 2)
    assert b"amdhsa--gfx942" in kernel.asm["hsaco"] and "cubin" not in kernel.asm
    assert b"amdhsa--gfx90a" in tegula.compile(SOURCE, "gfx942", {"arch": "gfx90a"}).asm["hsaco"]
    for target, options, message in [
        (GPUTarget("hip", "gfx1030", 32), {}, "cannot compile for gfx1030"),
        (GPUTarget("hip", 90, 64), {}, "names a chip"),
        ("gfx942", {"arch": "sm80"}, "must name an AMD chip"),
        ("gfx942", {"waves_per_eu": -1}, "waves_per_eu must be"),
    ]:
        with pytest.raises((ArgumentError, UnsupportedError), match=message):
            tegula.compile(SOURCE, target, options)


def test_compiling_on_an_executor():
    with ThreadPoolExecutor(2) as threads:
        with tegula.AsyncCompileMode(threads):
            kernel = tegula.compile(SOURCE, "sm_90")
        assert kernel.result().hash == tegula.compile(SOURCE, "sm_90").hash
        with pytest.raises(OutOfResources), tegula.AsyncCompileMode(threads):
            tegula.compile(SOURCE, "sm_90", {"num_warps": 64})


@tegula.jit
def shifted_copy(x, out, shift):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i + shift))


def compile_shifted_copy(**options):
    source = tegula.compiler.ASTSource(shifted_copy, {"x": "*fp32", "out": "*fp32", "shift": "i32"})
    return tegula.compile(source, options=options)


def test_code_for_one_grid_refuses_a_larger_one():
    compiled, x, out = compile_shifted_copy(only_grid=(2,), multiprocessors=1), torch.ones(96), torch.zeros(96)
    with pytest.raises(tegula.errors.ArgumentError, match=r"compiled for the grid \(2, 1, 1\)"):
        compiled[(3,)](x, out, 0)
    compiled[(2,)](x, out, 0)
    assert out.tolist() == [1] * 64 + [0] * 32


def test_code_that_is_planned_again_stays_checked(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "sim:sm_90")
    monkeypatch.setenv("TEGULA_CHECK", "1")
    launch, x = compile_shifted_copy(replans=True)[(2,)], torch.ones(64)
    launch(x, x.clone(), 0)
    tegula._native.await_background()
    with pytest.raises(tegula.errors.KernelFault, match=r"loads x\[64\]"):
        launch(x, x.clone(), 1)
