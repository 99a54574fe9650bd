"""`autotune`, `heuristics` and `testing`."""

import copy
import pickle
import threading

import numpy as np
import pytest
import torch

import tegula
import tegula.language as tl
from tegula import Config
from tegula.errors import ArgumentError, CompilationError, CompileTimeAssertionFailure
from tegula.testing import Benchmark, do_bench, perf_report
from tegula.tools.tensor_descriptor import TensorDescriptor

UNTIMED = tegula._native.Trials.untimed
CONFIGS = [Config({"BLOCK": 16}), Config({"BLOCK": 32}, num_warps=2), Config({"BLOCK": 64})]


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path))


def grid(meta):
    return (tegula.cdiv(meta["n"], meta["BLOCK"]),)


@tegula.jit
def increment(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@tegula.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + i, mask=i < n)))


def timer(*times):
    """Gives these times in turn, and counts its calls."""

    def measure(call, quantiles):
        call()
        call()
        measure.calls += 1
        return [times[(measure.calls - 1) % len(times)]] * len(quantiles)

    measure.calls = 0
    return measure


def test_fastest_configuration_is_kept_for_each_key():
    clock = timer(3, 1, 2, 5, 6, 4)
    tuned = tegula.autotune(CONFIGS, ["n"], do_bench=clock)(increment)
    x, out = torch.zeros(100), torch.zeros(100)
    for n, best in [(100, 1), (50, 2), (100, 1)]:
        assert tuned[grid](x, out, n).src.constants[(3,)] == CONFIGS[best].kwargs["BLOCK"]
        assert tuned.best_config is CONFIGS[best]
    assert clock.calls == 6
    assert list(tuned.cache) == [(n, "torch.float32", "torch.float32") for n in (100, 50)]


def test_single_configuration_is_not_timed():
    clock = timer(1)
    tuned = tegula.autotune(CONFIGS[:1], ["n"], do_bench=clock)(increment)
    tuned[grid](torch.zeros(8), torch.zeros(8), 8)
    assert (clock.calls, tuned.best_config) == (0, CONFIGS[0])


def test_configurations_that_give_one_launch_are_timed_once(capfd):
    @tegula.jit
    def announce(BLOCK: tl.constexpr):
        tl.device_print("block", BLOCK)

    def blocks_run(*all_warps):
        configs = [Config({"BLOCK": block}, num_warps=warps) for block in (16, 32) for warps in all_warps]
        tegula.autotune(configs, [], rep=1e-9)(announce)[(1,)]()  # With no budget, each takes the fewest samples.
        *trials, _winner = (line.split()[-1] for line in capfd.readouterr().out.splitlines())
        return trials

    alone = blocks_run(1)
    assert set(alone) == {"16", "32"}
    assert blocks_run(1, 2, 4) == alone


def test_trials_leave_no_trace(device):
    x, total = torch.ones(40, device=device), torch.full((1,), 5.0, device=device)
    tegula.autotune(CONFIGS, ["n"], rep=1)(accumulate)[grid](x, total, 40)
    assert total.item() == 45
    tegula.autotune(CONFIGS, ["n"], rep=1)(increment)[grid](x, x.view(5, 8), 40)
    assert x.tolist() == [2] * 40


def test_a_trial_never_indexes_by_floats_that_it_has_not_stored():
    @tegula.jit
    def resample(table, x, scratch, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(scratch + i, tl.load(x + i) / 2)
        out = tl.load(table).to(tl.pointer_type(tl.float32))
        tl.store(out + i, tl.load(x + tl.load(scratch + i).to(tl.int32)))

    x, out, scratch = torch.arange(64.0), torch.zeros(64), torch.linspace(-2e9, 2e9, 64)
    tegula.autotune(CONFIGS, [])(resample)[lambda meta: (64 // meta["BLOCK"],)](
        torch.tensor([out.data_ptr()]), x, scratch
    )
    assert torch.equal(out, x // 2)


def test_numpy_views_are_restored():
    whole = np.zeros(50, np.float32)
    tegula.autotune(CONFIGS, ["n"], do_bench=timer(1))(increment)[grid](whole[10:], whole[10:], 40)
    assert whole.tolist() == [0] * 10 + [1] * 40


def test_overlapping_views_of_a_foreign_buffer_are_restored():
    whole = np.frombuffer(bytearray(4 * 50), np.float32)
    tegula.autotune([tegula.Config({"BLOCK": b}) for b in (64, 128)], [], do_bench=timer(1))(increment)[(1,)](
        whole[:40], whole[1:], 40
    )
    assert whole.tolist() == [0] + [1] * 40 + [0] * 9


@pytest.mark.parametrize("keyword", ["reset_to_zero", "restore_value"])
def test_a_misspelt_array_is_refused(keyword):
    x = torch.zeros(40)
    with pytest.raises(ArgumentError, match="no parameter 'output'"):
        tegula.autotune(CONFIGS, ["n"], **{keyword: ["output"]})(increment)[grid](x, x, 40)


def test_reset_to_zero_applies_to_tuning_alone():
    tuned = tegula.autotune(CONFIGS, ["n"], reset_to_zero=["total"], do_bench=timer(1))(accumulate)
    x, total = torch.ones(40), torch.full((1,), 5.0)
    for want in (40, 80):
        tuned[grid](x, total, 40)
        assert total.item() == want


def test_a_view_is_copied_without_its_pool(device, monkeypatch):
    @tegula.jit
    def halve(state, reach, BLOCK: tl.constexpr):
        at = state + reach + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) / 2)

    pool = torch.full((1 << 17, 64), 8.0, device=device)
    for row, reach in [(5, 0), (6, 64 * 1000), (9, -64 * 2)]:
        tuned = tegula.autotune(CONFIGS, [], rep=1)(halve)
        tuned[lambda meta: (64 // meta["BLOCK"],)](pool[row], reach)
        assert all(times[0] < UNTIMED for times in tuned.configs_timings.values())
    assert (pool != 8).any(1).nonzero().flatten().tolist() == [5, 7, 1006]
    assert pool[[5, 7, 1006]].unique().tolist() == [4]


def test_indices_just_past_a_view_are_the_real_ones():
    @tegula.jit
    def follow(links, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(links + i, tl.load(links + tl.load(links + i)) + 1)

    pool = torch.zeros(1 << 23, dtype=torch.int32)
    tuned = tegula.autotune(CONFIGS, [])(follow)
    tuned[(1,)](pool[:1])
    assert pool.sum().item() == tuned.best_config.kwargs["BLOCK"]


def test_each_configuration_is_held_to_its_copies():
    @tegula.jit
    def bump(a, b, distance, BLOCK: tl.constexpr):
        tl.atomic_add(b if BLOCK == 16 else a + distance, 1)

    a, pool = torch.zeros(64), torch.zeros(1 << 16)
    tegula.autotune(CONFIGS, [])(bump)[(1,)](a, pool, (pool.data_ptr() - a.data_ptr()) // 4)
    assert (pool[0].item(), pool.sum().item(), a.sum().item()) == (1, 1, 0)


def test_a_trial_sees_the_flag_that_another_thread_sets():
    @tegula.jit
    def await_flag(flag, out, BLOCK: tl.constexpr):
        while tl.atomic_add(flag, 0) == 0:
            pass
        tl.store(out, tl.load(out) + 1)

    def start_timer(meta):
        if not (meta["flag"][0] or timer.is_alive()):
            timer.start()
        return (1,)

    both = np.zeros(2, np.int32)
    timer = threading.Timer(1, lambda: both[:1].fill(1))
    tegula.autotune(CONFIGS, [])(await_flag)[start_timer](both[:1], both[1:])
    assert both.tolist() == [1, 1]


def test_restore_value_covers_what_launches_past_the_trials():
    class OwnBench(tegula.runtime.Autotuner):
        def _bench(self, *args, config, **meta):
            named = dict(zip(self.arg_names, args, strict=False))
            self.pre_hook(named)
            self.fn.run(*args, **meta, **config.all_kwargs())
            self.post_hook(named, exception=None)
            return [1 / config.kwargs["BLOCK"]]

    class WithEpilogue(tegula.runtime.KernelInterface):
        fn, arg_names = increment, increment.arg_names

        def run(self, x, *args, warmup, **keywords):
            compiled = self.fn.run(x, *args, warmup=warmup, **keywords)
            x += 0 if warmup else 10
            return compiled

    x = torch.zeros(8)
    tegula.autotune(CONFIGS, [], restore_value=["x"])(WithEpilogue())[grid](x, x, 8)
    assert x.tolist() == [11] * 8
    tuned = OwnBench(increment, increment.arg_names, CONFIGS, [], None, ["x"])
    tuned[grid](x, x, 8)
    assert (x.tolist(), tuned.best_config) == ([12] * 8, CONFIGS[2])


def test_overlapping_arrays_of_unknown_storage():
    values = np.zeros(41, np.float32)
    tuned = tegula.autotune([Config({"BLOCK": b}) for b in (64, 128)], [], rep=1)(increment)
    tuned[(1,)](np.from_dlpack(values[:40]), np.from_dlpack(values[1:]), 40)
    assert values.tolist() == [0] + [1] * 40


def test_a_winner_holds_only_for_its_machine(monkeypatch):
    tuned = tegula.autotune(CONFIGS, ["n"], do_bench=timer(1, 2, 3, 3, 2, 1))(increment)
    for name, best in [("cpu", 0), ("sim:sm_90", 2), ("cpu", 0)]:
        monkeypatch.setenv("TEGULA_TARGET", name)
        tuned[grid](torch.zeros(8), torch.zeros(8), 8)
        assert tuned.best_config is CONFIGS[best]


def test_each_thread_keeps_its_own_arguments():
    seen, barrier = [], threading.Barrier(2, timeout=30)

    def meet(configs, named, **keywords):
        barrier.wait()
        return configs

    def estimate(n, **others):
        seen.append((threading.current_thread().name, n))
        return 0

    tuned = tegula.autotune(CONFIGS, ["n"], {"early_config_prune": meet, "perf_model": estimate, "top_k": 1})(increment)
    threads = [
        threading.Thread(target=tuned[grid], args=(torch.zeros(n), torch.zeros(n), n), name=str(n)) for n in (5, 6)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == [("5", 5)] * 3 + [("6", 6)] * 3


def test_kernels_that_hooks_and_grids_launch_really_run():
    @tegula.jit
    def count(calls):
        tl.store(calls, tl.load(calls) + 1)

    def counting_grid(meta):
        expected.append(count[(1,)](calls))
        return grid(meta)

    calls, expected = torch.zeros(1), []
    tegula.autotune(CONFIGS, [], pre_hook=lambda named, reset_only=False: counting_grid(named))(increment)[
        counting_grid
    ](torch.zeros(8), torch.zeros(8), 8)
    assert calls.item() == len(expected) > 3


@tegula.jit
def picky(out, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK >= 32)
    if BLOCK == 128:
        tl.no_such_function()
    tl.store(out, BLOCK)


def test_unusable_configurations_lose_and_mistakes_propagate():
    out = torch.zeros(1)
    tegula.autotune(CONFIGS, [], do_bench=timer(1))(picky)[grid](out, 1)
    assert out.item() == 32
    with pytest.raises(CompileTimeAssertionFailure):
        tegula.autotune([Config({"BLOCK": 8}), CONFIGS[0]], [])(picky)[grid](out, 1)
    with pytest.raises(CompilationError, match="no_such_function"):
        tegula.autotune([*CONFIGS, Config({"BLOCK": 128})], [])(picky)[grid](out, 1)
    with pytest.raises(ArgumentError, match="Conflicting meta-parameters: BLOCK"):
        tegula.autotune(CONFIGS, [])(picky)[grid](out, 1, BLOCK=64)


def test_a_subclass_may_forgive_any_error():
    class Forgiving(tegula.runtime.Autotuner):
        def _bench(self, *args, **keywords):
            try:
                return super()._bench(*args, **keywords)
            except CompilationError:
                return [float("inf")] * 3

    out = torch.zeros(1)
    Forgiving(picky, picky.arg_names, [Config({"BLOCK": 128}), CONFIGS[1]], [], None, None)[grid](out, 1)
    assert out.item() == 32


def test_results_are_kept_on_disk(tmp_path):
    def tune(*times):
        tuned = tegula.autotune(CONFIGS, ["n"], do_bench=timer(*times), cache_results=True)(increment)
        tuned[grid](torch.zeros(8), torch.zeros(8), 8)
        return CONFIGS.index(tuned.best_config), tuned.do_bench.calls

    assert [tune(2, 1, 3), tune(1, 2, 3)] == [(1, 3), (1, 0)]
    (record,) = tmp_path.glob("*/autotune.txt")
    record.write_text("damaged")
    assert tune(3, 2, 1) == (2, 3)
    record.chmod(0o666)
    assert tune(1, 2, 3) == (0, 3), "what others could have written is not used"

    record.unlink()
    with tegula.knobs.compilation.scope():
        tegula.knobs.compilation.check = True
        tune(3, 2, 1)
    assert tune(2, 1, 3) == (1, 3), "times with checks are not kept"


def test_a_timer_that_wraps_do_bench_gets_the_tuners_own_timing():
    """Two configurations give one launch, which the tuner times once, and `do_bench` would twice."""
    calls = []

    def wrapper(call, quantiles):
        calls.append(do_bench(call, quantiles=quantiles))
        return calls[-1]

    configs = [Config({"BLOCK": 16}, num_stages=stages) for stages in (1, 2)]
    x, out = torch.ones(64), torch.zeros(64)
    tegula.autotune(configs, key=["n"], do_bench=wrapper)(increment)[grid](x, out, 64)
    assert len(calls) == 2 and calls[0] == calls[1] and 0 < calls[0][1] <= calls[0][0] <= calls[0][2]
    assert torch.equal(out, x + 1)


def test_pruning():
    clock = timer(1)
    pruning = {
        "early_config_prune": lambda configs, named, **kwargs: [c for c in configs if c.kwargs["BLOCK"] < named["n"]],
        "perf_model": lambda BLOCK, **others: -BLOCK,
        "top_k": 1,
    }
    tuned = tegula.autotune(CONFIGS, ["n"], prune_configs_by=pruning, do_bench=clock)(increment)
    tuned[grid](torch.zeros(40), torch.zeros(40), 40)
    assert tuned.best_config is CONFIGS[1]


def test_hooks_surround_each_trial():
    events = []
    tuned = tegula.autotune(
        CONFIGS[:2],
        [],
        pre_hook=lambda named, reset_only=False: events.append("reset" if reset_only else named["BLOCK"]),
        post_hook=lambda named, exception: events.append(exception),
        do_bench=timer(1),
    )(increment)
    tuned[grid](torch.zeros(8), torch.zeros(8), 8)
    assert events == [16, None, 16, None, 32, None, 32, None, "reset"]


def test_configuration_hook_may_reshape_a_descriptor():
    @tegula.jit
    def double(block, n, BLOCK: tl.constexpr):
        tl.static_assert(block.block_shape[0] == BLOCK)
        block.store([tl.program_id(0) * BLOCK], block.load([tl.program_id(0) * BLOCK]) * 2)

    def reshape(named):
        named["block"].block_shape = [named["BLOCK"]]

    x = torch.ones(40)
    tuned = tegula.autotune([Config({"BLOCK": b}, pre_hook=reshape) for b in (8, 16)], [], do_bench=timer(2, 1))(double)
    tuned[grid](TensorDescriptor.from_tensor(x, [4]), 40)
    assert (x.tolist(), tuned.best_config.kwargs) == ([2] * 40, {"BLOCK": 16})


def test_heuristics_stack_on_either_side():
    @tegula.heuristics({"HALF": lambda args: args["n"] // 2, "QUARTER": lambda args: args["HALF"] // 2})
    @tegula.autotune(CONFIGS, ["QUARTER"], do_bench=timer(2, 1, 3))
    @tegula.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
    @tegula.jit
    def report(out, n, HALF: tl.constexpr, QUARTER: tl.constexpr, EVEN: tl.constexpr, BLOCK: tl.constexpr):
        tl.store(out, QUARTER * 1000 + BLOCK * EVEN)

    out = torch.zeros(1)
    report[(1,)](out, 96)
    assert out.item() == 24_032


def test_warmup_compiles_every_configuration_and_runs_none():
    out = torch.zeros(1)
    compiled = tegula.autotune(CONFIGS, [])(picky).warmup(out, 1, grid=(1,))
    assert [kernel and kernel.src.constants[(2,)] for kernel in compiled] == [None, 32, 64]
    assert out.item() == 0


def test_config_is_a_value():
    config = Config({"BLOCK": 8}, num_warps=2, maxnreg=64)
    assert {config} == {copy.deepcopy(config), pickle.loads(pickle.dumps(config))}
    assert config.all_kwargs() == {"BLOCK": 8, "num_warps": 2, "num_ctas": 1, "num_stages": 3, "maxnreg": 64}


def test_do_bench_summaries():
    weight = torch.ones(1, requires_grad=True)
    weight.grad = torch.ones(1)
    least, middle, most = do_bench(lambda: None, 0, 1, grad_to_none=[weight], quantiles=[0, 0.5, 1])
    assert 0 <= least <= middle <= most and weight.grad is None
    assert all(isinstance(time, float) for time in do_bench(lambda: None, 0, 1, return_mode="all"))
    with pytest.raises(ArgumentError, match="return_mode"):
        do_bench(lambda: None, return_mode="typical")


@pytest.mark.filterwarnings("ignore:.*install matplotlib")
def test_perf_report(tmp_path, capsys):
    @perf_report(Benchmark(["M", "N"], [2, (3, 4)], "gain", [1, 10], ["plain", "loud"], "sweep", {"bias": 0.5}))
    def sweep(M, N, gain, bias):
        return M * N * gain + bias if gain == 1 else (M * N * gain + bias, 0, 200)

    sweep.run(print_data=True, save_path=tmp_path, save_precision=1)
    assert (tmp_path / "sweep.csv").read_text().split() == ["M,N,plain,loud", "2,2,4.5,40.5", "3,4,12.5,120.5"]
    assert "3  4  12.500000  120.500000" in capsys.readouterr().out
