"""`autotune` and `heuristics`: choosing a kernel's compile-time arguments by measurement or by rule."""

import functools
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

from tegula import _native, knobs
from tegula._devices.places import NOWHERE
from tegula._devices.timing import TUNER_QUANTILES, Trial, do_bench
from tegula.compiler.compiler import CompiledKernel
from tegula.errors import ArgumentError, AutotunerError, CompileTimeAssertionFailure, OutOfResources, PTXASError
from tegula.runtime._arguments import describe_array
from tegula.runtime._pickling import PickledByName
from tegula.runtime._winners import note_winner
from tegula.runtime.jit import JITCallable, JITFunction, KernelInterface, MockTensor

__all__ = ["Autotuner", "Config", "Heuristics", "OutOfResources", "PTXASError", "autotune", "heuristics"]

# What makes a configuration infinitely slow. Any other error is the user's to see.
_UNUSABLE = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
# Timers of the user's that have been seen to return what our own `do_bench` gave them.
_FORWARDING_TIMERS: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


class Config:
    """Values for a kernel's constexpr parameters, with the compiler's options that go with them."""

    def __init__(
        self,
        kwargs: Mapping[str, Any],
        num_warps: int = 4,
        num_stages: int = 3,
        num_ctas: int = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: str | None = None,
    ) -> None:
        """`pre_hook` is called with all arguments by name before each launch under this configuration."""
        if ir_override is not None:
            raise ArgumentError("ir_override names a file of Triton's IR, which Tegula does not read")
        self.kwargs = kwargs
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook
        self.ir_override = None

    def all_kwargs(self) -> dict[str, Any]:
        merged = {**self.kwargs}
        if self.num_warps is not None:
            merged["num_warps"] = self.num_warps
        if self.num_ctas is not None:
            merged["num_ctas"] = self.num_ctas
        if self.num_stages is not None:
            merged["num_stages"] = self.num_stages
        if self.maxnreg is not None:
            merged["maxnreg"] = self.maxnreg
        return merged

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())

    def __repr__(self) -> str:
        return f"Config({self})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.all_kwargs().items()), self.pre_hook))


def _zero(array: Any) -> None:
    if (found := describe_array(array)) and found.place == NOWHERE:
        return  # The launch will refuse it.
    if hasattr(array, "zero_"):
        array.zero_()
    elif array is not None:
        array[...] = 0


def _copy_of(array: Any) -> Any:
    return next(getattr(array, name) for name in ("clone", "copy", "numpy") if hasattr(array, name))()


def _overwrite(array: Any, values: Any) -> None:
    if hasattr(array, "copy_"):
        array.copy_(values)
    else:
        array[...] = values


def _ask(timer: Callable[..., Any], trial: Trial) -> Any:
    times = timer(trial, quantiles=TUNER_QUANTILES)
    if trial.times and times is trial.times and isinstance(timer, FunctionType):
        _FORWARDING_TIMERS.add(timer)
    return times


def _this_thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


@contextmanager
def _progress(name: str) -> Iterator[Callable[[str], None]]:
    """One line on a terminal or in a notebook, which is gone at the end."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    line = sys.modules["IPython.display"].DisplayHandle() if hasattr(shell, "kernel") else None
    if line:
        line.display({"text/plain": ""}, raw=True)

    def overwrite(text: str) -> None:
        if line:
            line.update({"text/plain": text}, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    try:
        yield lambda step: overwrite(f"tuning {name}: {step}")
    finally:
        overwrite("")


class Autotuner(KernelInterface[Any], PickledByName):
    """Times a kernel's configurations once for each key, and launches the fastest. See `autotune`."""

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Sequence[Config],
        key: Sequence[str],
        reset_to_zero: Sequence[str] | None,
        restore_value: Sequence[str] | None,
        pre_hook: Callable[..., object] | None = None,
        post_hook: Callable[..., object] | None = None,
        prune_configs_by: Mapping[str, Any] | None = None,
        warmup: float | None = None,
        rep: float | None = None,
        use_cuda_graph: bool = False,
        do_bench: Callable[..., Any] | None = None,
        cache_results: bool = False,
    ) -> None:
        self.fn = self.base_fn = fn
        while isinstance(self.base_fn, KernelInterface | JITCallable):
            self.base_fn = self.base_fn.fn  # type: ignore[union-attr]
        self.arg_names = arg_names
        self._parameters = frozenset(arg_names)
        self.configs = configs or [Config({})]
        self.keys = key
        self.cache: dict[tuple[Any, ...], Config] = {}
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        self.pre_hook = pre_hook or self._before_trial
        self.post_hook = post_hook or self._after_trial
        pruning = prune_configs_by or {}
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.early_config_prune = pruning.get("early_config_prune")
        self.num_warmups = warmup
        self.num_reps = rep
        self.use_cuda_graph = use_cuda_graph
        self._do_bench = do_bench
        self.cache_results = cache_results
        self._saved: dict[tuple[int, int], list[tuple[Any, Any]]] = {}
        self._first_machine: str | None = None
        self._stepped_keys: set[tuple[Any, ...]] = set()
        self._nargs: dict[tuple[int, int], dict[str, Any]] = {}
        self._trials: dict[tuple[int, int], _native.Trials] = {}

    @property
    def nargs(self) -> dict[str, Any] | None:
        """The positional arguments, by name, of the call that this thread is tuning for."""
        return self._nargs.get(_this_thread())

    @nargs.setter
    def nargs(self, named: dict[str, Any] | None) -> None:
        if named is None:
            self._nargs.pop(_this_thread(), None)
        else:
            self._nargs[_this_thread()] = named

    @property
    def do_bench(self) -> Callable[..., Any]:
        return self._do_bench or do_bench

    @do_bench.setter
    def do_bench(self, timer: Callable[..., Any]) -> None:
        self._do_bench = timer

    def run(self, *args: Any, **kwargs: Any) -> Any:
        config = self.configs[0]
        if len(self.configs) > 1:
            key = self._key_of(args, kwargs)
            if key not in self.cache:
                if kwargs.get("warmup"):
                    return self._compile_all(args, kwargs)[0]
                launch = self._launch_first_usable if _native.launches_step() else self._launch_winner
                return launch(key, args, kwargs)
            config = self.cache[key]
        self.best_config = config
        return self._launch(config, args, kwargs)

    def warmup(self, *args: Any, **kwargs: Any) -> list[CompiledKernel | None]:
        """Compiles every configuration that pruning leaves, in parallel; None stands for an unusable one."""
        return self._compile_all(tuple(map(MockTensor.wrap_dtype, args)), kwargs)

    def prune_configs(self, kwargs: dict[str, Any]) -> list[Config]:
        configs = list(self.configs)
        if self.early_config_prune:
            configs = list(self.early_config_prune(self.configs, self.nargs, **kwargs))
            if not configs:
                raise AutotunerError("No valid autotuner configs after pruning; early_config_prune must leave one")
        if not (model := self.perf_model):
            return configs
        if not isinstance(self.configs_top_k, int | float):
            raise ArgumentError(f"top_k must be a count or a fraction up to 1.0, not {self.configs_top_k!r}")
        named = (self.nargs or {}) | kwargs

        def estimate(index: int) -> float:
            return float(model(**named, **configs[index].all_kwargs()))

        kept = _native.most_promising(len(configs), len(self.configs), self.configs_top_k, estimate)
        return [configs[index] for index in kept]

    def _key_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Libraries build these keys themselves, so on the first machine that the kernel meets the form is Triton's."""
        values, machine = _native.tuning_key(self.arg_names, self.keys, args, kwargs)
        self._first_machine = self._first_machine or machine
        return values if machine == self._first_machine else (*values, machine)

    def _named(self, config: Config, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.arg_names, args, strict=False)), **kwargs, **config.all_kwargs()}

    def _chosen(self, config: Config, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        chosen = config.all_kwargs()
        if not kwargs.keys().isdisjoint(chosen):
            raise ArgumentError(
                f"Conflicting meta-parameters: {', '.join(sorted(kwargs.keys() & chosen.keys()))}. "
                "The autotuner chooses them, so the launch must not."
            )
        return chosen

    def _launch(self, config: Config, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        chosen = self._chosen(config, kwargs)
        if config.pre_hook and not (kwargs.get("warmup") and any(isinstance(arg, MockTensor) for arg in args)):
            config.pre_hook(self._named(config, args, kwargs))
        return self.fn.run(*args, **kwargs, **chosen)

    def _prepare(self, config: Config, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return self._launch(config, args, {"grid": None, **kwargs, "warmup": True})

    def _reset(self, named: Mapping[str, Any]) -> None:
        for name in self.reset_to_zero:
            _zero(named[name])

    # These two are the default hooks, as in Triton. They serve whatever launches past our own trials.

    def _before_trial(self, named: Mapping[str, Any], reset_only: bool = False) -> None:
        self._reset(named)
        if not reset_only:
            arrays = [named[name] for name in self.restore_value if named[name] is not None]
            self._saved[_this_thread()] = [(array, _copy_of(array)) for array in arrays]

    def _after_trial(self, named: Mapping[str, Any], exception: Exception | None) -> None:
        for array, saved in self._saved.pop(_this_thread(), ()):
            _overwrite(array, saved)

    def _has_own_hooks(self) -> bool:
        return bool(self.pre_hook != self._before_trial or self.post_hook != self._after_trial)

    def _has_own_bench(self) -> bool:
        """Hooks and timers of the user's own may do or measure what no stored result or forecast can stand for."""
        return self._has_own_hooks() or self._bench != Autotuner._bench.__get__(self)

    def _may_screen(self) -> bool:
        is_forwarding = any(self._do_bench is timer for timer in _FORWARDING_TIMERS)
        return not self._has_own_bench() and (not self._do_bench or is_forwarding)

    def _does_only_launch(self) -> bool:
        """A wrapper of the user's may write to the arrays in other ways too."""
        layer = self.fn
        while getattr(type(layer), "run", None) in (Heuristics.run, Autotuner.run):
            layer = layer.fn
        return type(layer) is JITFunction and "run" not in vars(layer)

    @contextmanager
    def _trying(self, args: Sequence[Any]) -> Iterator[_native.Trials]:
        """Subclasses call `_bench` from their own `run`, so it may be the outermost user."""
        thread = _this_thread()
        if thread in self._trials:
            yield self._trials[thread]
            return
        self._trials[thread] = trials = _native.Trials(self._jit_function())
        before, self.nargs = self.nargs, dict(zip(self.arg_names, args, strict=False))
        try:
            yield trials
        finally:
            self.nargs = before
            del self._trials[thread]
            trials.finish()

    def _compile_all(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[CompiledKernel | None]:
        compiled: list[CompiledKernel | None] = []

        def prepare(config: Config) -> None:
            compiled.append(None)
            with suppress(*_UNUSABLE):
                compiled[-1] = self._prepare(config, args, kwargs)

        with self._trying(args) as trials:
            for config in self.prune_configs(kwargs):
                trials.note(functools.partial(prepare, config), False)
            trials.compile_noted()
        for index, kernel in enumerate(compiled):
            try:
                if isinstance(kernel, CompiledKernel):
                    kernel.result()
            except _UNUSABLE:
                compiled[index] = None
        return compiled

    def _launch_first_usable(self, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Stepping has no speed worth timing, and trials would stop at the kernel's breakpoints.

        The choice is not kept: it has won nothing, and a later launch may reach another `static_assert`.
        """
        self._check_names(kwargs)
        with self._trying(args):
            configs = self.prune_configs(kwargs)
        for config in configs:
            self.best_config = config
            if key not in self._stepped_keys:
                self.pre_hook(self._named(config, args, kwargs), reset_only=True)
            try:
                self._launch(config, args, kwargs)
            except CompileTimeAssertionFailure as error:
                if error.is_after_writes or config is configs[-1]:
                    raise
            else:
                self._stepped_keys.add(key)
                return

    def _launch_winner(self, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._tune(key, args, kwargs)
        self.best_config = config = self.cache[key]
        compiled = self._launch(config, args, kwargs)
        if (path := knobs.autotuning.winners) and isinstance(compiled, CompiledKernel):
            note_winner(path, key, compiled, kwargs | config.all_kwargs())
        return compiled

    def _check_names(self, kwargs: Mapping[str, Any]) -> None:
        if unknown := {*self.reset_to_zero, *self.restore_value} - self._parameters:
            raise ArgumentError(
                f"{self.base_fn.__name__} has no parameter '{min(unknown)}', which reset_to_zero or restore_value names"
            )
        # Options such as `num_warps` may be keys too.
        if knobs.compilation.strict and (unknown := {*self.keys} - self._parameters - kwargs.keys()):
            raise ArgumentError(
                f"{self.base_fn.__name__} has no parameter '{min(unknown)}', which the tuner's key names "
                "(TEGULA_STRICT is set)"
            )

    def _tune(self, key: tuple[Any, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._check_names(kwargs)

        def note(index: int) -> None:
            show(f"compiling {len(configs)} configurations")
            with suppress(Exception):  # It comes again in `_bench`, where a subclass may forgive it.
                trials.note(lambda: self._prepare(configs[index], args, kwargs), True)

        def is_usable(index: int) -> bool:
            with suppress(Exception):
                trials.load(lambda: self._prepare(configs[index], args, kwargs))
                return True
            return False

        def measure(index: int) -> list[float]:
            show(f"timing {index + 1} of {len(configs)}")
            measured = self._bench(*args, config=configs[index], **kwargs)
            return [float(each) for each in (measured if isinstance(measured, Sequence) else [measured])]

        started = time.perf_counter()
        with self._trying(args) as trials, _progress(self.base_fn.__name__) as show:
            configs = self.prune_configs(kwargs)
            place, circumstances = _native.place_of(args, kwargs), self._circumstances(key, args, kwargs)
            index, times, cache_hit = trials.tune(
                place, list(map(str, configs)), circumstances, note, is_usable, measure, self._may_screen()
            )
        self.configs_timings = timings = dict(zip(configs, times, strict=True))
        self.bench_time = duration = time.perf_counter() - started
        best = self.cache.setdefault(key, configs[index])  # Another thread may be using its own winner already.
        self.pre_hook(self._named(best, args, kwargs), reset_only=True)
        if listener := knobs.autotuning.listener:
            listener(
                fn=self._jit_function(),
                key=key,
                best_config=best,
                configs_timings=timings,
                duration=None if cache_hit else duration,
                cache_hit=cache_hit,
            )
        if knobs.autotuning.print:
            print(f"Tuned {self.base_fn.__name__} for {key} in {duration:.2f} s; best config selected: {best}")

    def _bench(self, *args: Any, config: Config, **meta: Any) -> Any:
        """One configuration's median, 20% and 80% times in milliseconds."""
        named, chosen = self._named(config, args, meta), self._chosen(config, meta)

        needs_hooks = self._has_own_hooks() or not self._does_only_launch()

        def before() -> None:
            if config.pre_hook:
                config.pre_hook(named)
            (self.pre_hook if needs_hooks else self._reset)(named)

        def between() -> None:
            self.post_hook(named, exception=None)
            before()

        def between_hooks(trial: Callable[[Callable[[], object]], Any]) -> Any:
            before()
            try:
                result = trial(lambda: self.fn.run(*args, **meta, **chosen))
            except Exception as error:
                self.post_hook(named, exception=error)
                raise
            self.post_hook(named, exception=None)
            return result

        def time_for(rep: float) -> Any:
            return between_hooks(lambda launch: trials.time(launch, rep))

        with self._trying(args) as trials:
            trials.declare(self.restore_value, between if self.restore_value or self._has_own_hooks() else None)
            try:
                if self._do_bench:
                    return _ask(self._do_bench, Trial(lambda: between_hooks(trials.run_once), time_for))
                return time_for(self.num_reps or 0)
            except _UNUSABLE as error:
                if knobs.autotuning.print:
                    print(f"Autotuning skips {config}: {error}")
                return [math.inf] * len(TUNER_QUANTILES)
            finally:
                trials.declare((), None)

    def _jit_function(self) -> Any:
        function = self.fn
        while not isinstance(function, JITCallable):
            function = function.fn
        return function

    def _circumstances(self, key: tuple[Any, ...], args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        """What a stored choice depends on. Empty if none is to be stored."""
        if not (self.cache_results or _native.keeps_choices(not (self._has_own_bench() or self._do_bench))):
            return ""
        function = self._jit_function()
        run_time = {param.name for param in function.params if not param.is_constexpr} | {"grid", "warmup"}
        named = dict(zip(self.arg_names, args, strict=False), **kwargs)
        constants = [
            (name, getattr(value, "cache_key", value))
            for name, value in sorted(named.items())
            if value is None or name not in run_time
        ]
        return repr((type(self).__qualname__, function.cache_key, key, constants))


def autotune(
    configs: Sequence[Config],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = False,
) -> Callable[[Any], Autotuner]:
    """Launches a kernel under the fastest of `configs`, found anew when an argument named in `key` has a new value.

    Trial runs leave the arguments alone. docs/manual/autotuning.md has the other keywords.
    """

    def decorate(fn: Any) -> Autotuner:
        return Autotuner(
            fn,
            fn.arg_names,
            configs,
            key,
            reset_to_zero,
            restore_value,
            pre_hook=pre_hook,
            post_hook=post_hook,
            prune_configs_by=prune_configs_by,
            warmup=warmup,
            rep=rep,
            use_cuda_graph=use_cuda_graph,
            do_bench=do_bench,
            cache_results=cache_results,
        )

    return decorate


class Heuristics(KernelInterface[Any], PickledByName):
    """Works out some of a kernel's arguments from the others. See `heuristics`."""

    def __init__(self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[..., object]]) -> None:
        self.fn = fn
        self.arg_names = arg_names
        self.values = values

    def run(self, *args: Any, **kwargs: Any) -> Any:
        named = dict(zip(self.arg_names, args, strict=False), **kwargs)
        for name, rule in self.values.items():
            named[name] = kwargs[name] = rule(named)
        return self.fn.run(*args, **kwargs)


def heuristics(values: Mapping[str, Callable[..., object]]) -> Callable[[Any], Heuristics]:
    """Each function gets the launch's arguments by name, with the results before it, and gives the value of its key."""
    return lambda fn: Heuristics(fn, fn.arg_names, values)
