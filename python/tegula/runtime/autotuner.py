"""`autotune` and `heuristics`: choosing a kernel's compile-time arguments by measurement or by rule."""

import math
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tegula import _native, knobs
from tegula.compiler._parallel import in_parallel
from tegula.compiler.compiler import CompiledKernel
from tegula.errors import ArgumentError, AutotunerError, CompileTimeAssertionFailure, OutOfResources, PTXASError
from tegula.runtime._trials import QUANTILES, Trials, progress, read_times, write_times
from tegula.runtime.jit import JITCallable, KernelInterface, MockTensor

__all__ = ["Autotuner", "Config", "Heuristics", "OutOfResources", "PTXASError", "autotune", "heuristics"]

# What makes a configuration infinitely slow. Any other error is the user's to see.
_UNUSABLE = (OutOfResources, CompileTimeAssertionFailure, PTXASError)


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
        merged = dict(self.kwargs)
        for name in ("num_warps", "num_ctas", "num_stages", "maxnreg"):
            if (value := getattr(self, name)) is not None:
                merged[name] = value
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
    if hasattr(array, "zero_"):
        array.zero_()
    elif array is not None:
        array[...] = 0


class Autotuner(KernelInterface[Any]):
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
        self.nargs: dict[str, Any] | None = None
        self.reset_to_zero = list(reset_to_zero or ())
        self.restore_value = list(restore_value or ())
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        self.pre_hook = pre_hook or self._reset
        self.post_hook = post_hook or _do_nothing
        pruning = prune_configs_by or {}
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)
        self.early_config_prune = pruning.get("early_config_prune")
        self.num_warmups = warmup
        self.num_reps = rep
        self.use_cuda_graph = use_cuda_graph
        self._do_bench = do_bench
        # Hooks and timers of the user's own may do or measure what a stored result cannot stand for.
        by_default = not (do_bench or pre_hook or post_hook)
        self.cache_results = cache_results or (by_default if knobs.autotuning.cache is None else knobs.autotuning.cache)
        self._trials: dict[tuple[int, int], Trials] = {}  # By process and thread.

    @property
    def do_bench(self) -> Callable[..., Any]:
        from tegula.testing import do_bench

        return self._do_bench or do_bench

    @do_bench.setter
    def do_bench(self, timer: Callable[..., Any]) -> None:
        self._do_bench = timer

    def run(self, *args: Any, **kwargs: Any) -> Any:
        self.nargs = nargs = dict(zip(self.arg_names, args, strict=False))
        config = self.configs[0]
        if len(self.configs) > 1:
            key = self._key_of(nargs | kwargs)
            if key not in self.cache and kwargs.get("warmup"):
                return self._compile_all(self.prune_configs(kwargs), args, kwargs)[0]
            if key not in self.cache:
                self._tune(key, args, kwargs)
            config = self.cache[key]
        self.best_config = config
        result = self._launch(config, args, kwargs)
        self.nargs = None
        return result

    def warmup(self, *args: Any, **kwargs: Any) -> list[CompiledKernel | None]:
        """Compiles every configuration that pruning leaves, in parallel; None stands for an unusable one."""
        args = tuple(map(MockTensor.wrap_dtype, args))
        self.nargs = dict(zip(self.arg_names, args, strict=False))
        compiled = self._compile_all(self.prune_configs(kwargs), args, kwargs)
        self.nargs = None
        return compiled

    def prune_configs(self, kwargs: dict[str, Any]) -> list[Config]:
        configs = list(self.configs)
        if self.early_config_prune:
            configs = list(self.early_config_prune(self.configs, self.nargs, **kwargs))
            if not configs:
                raise AutotunerError("No valid autotuner configs after pruning; early_config_prune must leave one")
        if self.perf_model:
            top_k = self.configs_top_k
            if isinstance(top_k, float) and top_k <= 1:
                top_k = max(int(len(self.configs) * top_k), 1)
            if not isinstance(top_k, int):
                raise ArgumentError(f"top_k must be a count or a fraction up to 1.0, not {top_k!r}")
            if len(configs) > top_k:
                named, model = (self.nargs or {}) | kwargs, self.perf_model
                configs = sorted(configs, key=lambda config: model(**named, **config.all_kwargs()))[:top_k]
        return configs

    def _key_of(self, named: Mapping[str, Any]) -> tuple[Any, ...]:
        """Libraries build these keys themselves, so the form is Triton's."""
        names = self._parameters
        values = [named[name] for name in self.keys if name in named and name in names]
        dtypes = [str(value.dtype) for name, value in named.items() if hasattr(value, "dtype") and name in names]
        return (*values, *dtypes)

    def _named(self, config: Config, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.arg_names, args, strict=False)), **kwargs, **config.all_kwargs()}

    def _launch(self, config: Config, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        chosen = config.all_kwargs()
        if not kwargs.keys().isdisjoint(chosen):
            raise ArgumentError(
                f"Conflicting meta-parameters: {', '.join(sorted(kwargs.keys() & chosen.keys()))}. "
                "The autotuner chooses them, so the launch must not."
            )
        if config.pre_hook and not (kwargs.get("warmup") and any(isinstance(arg, MockTensor) for arg in args)):
            config.pre_hook(self._named(config, args, kwargs))
        return self.fn.run(*args, **kwargs, **chosen)

    def _reset(self, named: Mapping[str, Any], reset_only: bool = False) -> None:
        for name in self.reset_to_zero:
            _zero(named[name])

    def _compile_all(
        self, configs: Sequence[Config], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> list[CompiledKernel | None]:
        compiled: list[CompiledKernel | None] = [None] * len(configs)
        with in_parallel():
            for index, config in enumerate(configs):
                with suppress(*_UNUSABLE):
                    compiled[index] = self._launch(config, args, {"grid": None, **kwargs, "warmup": True})
        for index, kernel in enumerate(compiled):
            try:
                if isinstance(kernel, CompiledKernel):
                    kernel._finish()
            except _UNUSABLE:
                compiled[index] = None
        return compiled

    def _tune(self, key: tuple[Any, ...], args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if unknown := {*self.reset_to_zero, *self.restore_value} - self._parameters:
            raise ArgumentError(
                f"{self.base_fn.__name__} has no parameter '{min(unknown)}', which reset_to_zero or restore_value names"
            )
        started = time.perf_counter()
        configs = self.prune_configs(kwargs)
        with self._trying(self._named(configs[0], args, kwargs)) as trials:
            record = self._record_name(key, configs, trials.place)
            times = read_times(record, len(configs)) if len(configs) > 1 else [[0.0] * len(QUANTILES)]
            cache_hit = times is not None
            if times is None:
                times = self._time_all(configs, args, kwargs, trials)
                if record and min(times)[0] < math.inf:
                    write_times(record, times)
        self.configs_timings = dict(zip(configs, times, strict=True))
        self.bench_time = time.perf_counter() - started
        # If none is usable, the launch of the first shows why.
        self.cache[key] = best = configs[times.index(min(times))]
        self.pre_hook(self._named(best, args, kwargs), reset_only=True)
        if listener := knobs.autotuning.listener:
            listener(
                fn=self._jit_function(),
                key=key,
                best_config=best,
                configs_timings=self.configs_timings,
                duration=None if cache_hit else self.bench_time,
                cache_hit=cache_hit,
            )
        if knobs.autotuning.print:
            print(f"Tuned {self.base_fn.__name__} for {key} in {self.bench_time:.2f} s; best config selected: {best}")

    def _time_all(
        self, configs: Sequence[Config], args: Sequence[Any], kwargs: dict[str, Any], trials: Trials
    ) -> list[list[float]]:
        with progress(self.base_fn.__name__) as show:
            show(f"compiling {len(configs)} configurations")
            compiled = self._compile_all(configs, args, kwargs)
            for config, kernel in zip(configs, compiled, strict=True):
                self._protect(trials, kernel, self._named(config, args, kwargs))
            times: list[list[float]] = []
            launches = []
            for config, kernel in zip(configs, compiled, strict=True):
                show(f"timing {len(times) + 1} of {len(configs)}")
                # On the CPU, configurations that differ only in warps or stages are one and the same launch.
                launches.append((getattr(kernel, "hash", config), config.kwargs, config.pre_hook))
                if not self._do_bench and (first := launches.index(launches[-1])) < len(times):
                    times.append(times[first])
                    continue
                measured = self._bench(*args, config=config, **kwargs)
                times.append([float(x) for x in (measured if isinstance(measured, Sequence) else [measured])])
        return times

    @contextmanager
    def _trying(self, named: Mapping[str, object]) -> Iterator[Trials]:
        """Subclasses call `_bench` from their own `run`, so it may be the outermost user."""
        thread = os.getpid(), threading.get_ident()
        if thread in self._trials:
            yield self._trials[thread]
            return
        self._trials[thread] = trials = Trials(named)
        try:
            yield trials
        finally:
            del self._trials[thread]
            trials.snapshot.close()

    def _protect(self, trials: Trials, kernel: object, named: Mapping[str, Any]) -> None:
        complete = trials.protect(kernel, named, self.restore_value)
        if not (complete or trials.warned or self.user_defined_pre_hook or self.user_defined_post_hook):
            trials.warned = True
            warnings.warn(
                f"autotuning cannot tell all that {self.base_fn.__name__} writes, so its trial runs may leave traces; "
                "undo them in a pre_hook or post_hook",
                stacklevel=2,
            )

    def _bench(self, *args: Any, config: Config, **meta: Any) -> Any:
        """One configuration's median, 20% and 80% times in milliseconds."""
        named = self._named(config, args, meta)

        def prepare() -> None:
            trials.snapshot.restore()
            if config.pre_hook:
                config.pre_hook(named)
            self.pre_hook(named)

        def launch() -> None:
            try:
                self.fn.run(*args, **meta, **chosen)
            except Exception as error:
                self.post_hook(named, exception=error)
                raise
            self.post_hook(named, exception=None)

        def trial() -> None:
            prepare()
            launch()

        chosen = config.all_kwargs()
        with self._trying(named) as trials:
            try:
                with suppress(*_UNUSABLE):  # The trial meets the error again, and tells the hook.
                    self._protect(trials, self._launch(config, args, {**meta, "warmup": True}), named)
                if self._do_bench:
                    return self._do_bench(trial, quantiles=QUANTILES)
                trial()
                return trials.sample(launch, prepare, self.num_reps)
            except _UNUSABLE as error:
                if knobs.autotuning.print:
                    print(f"Autotuning skips {config}: {error}")
                return [math.inf] * len(QUANTILES)
            finally:
                trials.snapshot.restore()

    def _jit_function(self) -> JITCallable:
        function = self.fn
        while not isinstance(function, JITCallable):
            function = function.fn
        return function

    def _record_name(self, key: tuple[Any, ...], configs: Sequence[Config], place: int) -> str | None:
        # Times with checks say little of those without.
        if not self.cache_results or knobs.compilation.check:
            return None
        device = _native.device_at(place)
        machine = (_native.build_id(), device.target, device.properties.name, device.properties.multiprocessors)
        name = _native.sha256(repr((machine, self._jit_function().cache_key, key, configs)))
        return f"{name}/autotune.txt"


def _do_nothing(named: Mapping[str, Any], exception: Exception | None) -> None:
    pass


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

    Trial runs leave no trace in storage that the kernel both reads and writes. docs/api.md has the other keywords.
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


class Heuristics(KernelInterface[Any]):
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
