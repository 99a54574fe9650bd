"""The tuner neither assembles nor times what the cost model puts far behind."""

import os

import pytest
import torch

import tegula
import tegula.language as tl

UNTIMED = tegula._native.Trials.untimed


@pytest.fixture(autouse=True)
def _in_order(hopper, tmp_path, monkeypatch):
    """On one core, each configuration is judged against all before it."""
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path / "cache"))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


def total(x, lengths, out, n, BLOCK: tl.constexpr):
    if lengths is not None:
        n = tl.load(lengths)
    partial = tl.zeros((BLOCK,), tl.int32)
    for start in range(0, n, BLOCK):
        partial += tl.load(x + start + tl.arange(0, BLOCK))
    tl.store(out, tl.sum(partial))


def timed_blocks(lengths=None, **keywords):
    configs = [tegula.Config({"BLOCK": block}) for block in (4096, 2048, 2)]
    tuned = tegula.autotune(configs, key=[], **keywords)(tegula.jit(total))
    x, out = torch.ones(8192, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
    tuned[(1,)](x, lengths, out, len(x))
    assert out == len(x)
    return [config.kwargs["BLOCK"] for config, times in tuned.configs_timings.items() if times[0] < UNTIMED]


def test_a_hopeless_configuration_is_not_compiled(tmp_path):
    assert timed_blocks() == [4096, 2048]
    codes = [path.read_bytes() for path in tmp_path.glob("cache/*/kernel.tegula")]
    assert any(b"i32[2048]" in code for code in codes) and not any(b"i32[2]" in code for code in codes)


def test_loops_of_unknown_length_are_not_compared():
    assert timed_blocks(torch.tensor([8192], dtype=torch.int32)) == [4096, 2048, 2]


def test_a_timer_of_the_users_sees_every_configuration():
    assert timed_blocks(do_bench=lambda call, quantiles: 1.0) == [4096, 2048, 2]


def test_a_timer_that_only_forwards_is_trusted_from_then_on(tmp_path, monkeypatch):
    def forward(call, quantiles):
        return tegula.testing.do_bench(call, quantiles=quantiles)

    assert timed_blocks(do_bench=forward) == [4096, 2048, 2]
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path / "another"))
    assert timed_blocks(do_bench=forward) == [4096, 2048]


def test_the_switch_is_not_undone_by_a_stored_choice(monkeypatch):
    assert timed_blocks() == [4096, 2048]
    monkeypatch.setenv("TEGULA_TIME_ALL_CONFIGS", "1")
    assert timed_blocks() == [4096, 2048, 2]


def product(a, b, out, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    m, n = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, 256)
    sums = tl.zeros((ROWS, 256), tl.float32)
    for start in range(0, 1024, DEPTH):
        k = start + tl.arange(0, DEPTH)
        sums = tl.dot(tl.load(a + m[:, None] * 1024 + k), tl.load(b + k[:, None] * 256 + n), sums)
    tl.store(out + m[:, None] * 256 + n, sums)


def test_what_fits_only_in_pieces_sets_no_bar():
    too_large, slow = tegula.Config({"ROWS": 256, "DEPTH": 256}, 8, 1), tegula.Config({"ROWS": 256, "DEPTH": 16}, 4, 1)
    tuned = tegula.autotune([too_large, slow], key=[])(tegula.jit(product))
    a, b, out = torch.ones(256, 1024).half(), torch.ones(1024, 256).half(), torch.zeros(256, 256)
    tuned[(1,)](a, b, out)
    assert (out == 1024).all() and tuned.configs_timings[slow][0] < UNTIMED
