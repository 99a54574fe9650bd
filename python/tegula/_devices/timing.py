"""How long a call takes on the current device."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tegula import _native
from tegula._devices.places import current_place, current_stream
from tegula.errors import ArgumentError

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": lambda times: sum(times) / len(times),
    "median": lambda times: quantiles_of(times, [0.5])[0],
    "all": list,
}
_USUAL_REP = 100
TUNER_QUANTILES = (0.5, 0.2, 0.8)


class Trial:
    """What a tuner gives a timer of the user's to call. If that hands it on to `do_bench`, the tuner times it itself:
    in a fraction of the time, and without what it does around each call."""

    def __init__(self, run: Callable[[], object], time: Callable[[float], list[float]]) -> None:
        functools.update_wrapper(self, run)
        self._run, self._time = run, time
        self.times: list[float] | None = None

    def __call__(self) -> None:
        self._run()

    def time(self, rep: float) -> list[float]:
        """The `TUNER_QUANTILES`."""
        self.times = self._time(0 if rep == _USUAL_REP else rep)
        return self.times


def quantiles_of(times: Sequence[float], quantiles: Sequence[float]) -> list[float]:
    if not all(0 <= quantile <= 1 for quantile in quantiles):
        raise ValueError(f"quantiles lie between 0 and 1, unlike {list(quantiles)}")
    return [_native.quantile_of(times, quantile) for quantile in quantiles]


def _warm_up(fn: Callable[[], object]) -> tuple[_native.Stopwatch, float]:
    """Runs `fn` until its kernels have their final code. Gives a stopwatch, and the milliseconds of a call."""
    place = current_place()
    stopwatch = _native.Stopwatch(place, current_stream(place))
    fn()
    _native.await_background()
    return stopwatch, min(stopwatch.milliseconds(fn, 3))


def _summary(quantiles: Sequence[float] | None, return_mode: str) -> Callable[[list[float]], Any]:
    if return_mode not in _SUMMARIES:
        raise ArgumentError(f"return_mode is one of {', '.join(_SUMMARIES)}, not {return_mode!r}")
    if quantiles is None:
        return _SUMMARIES[return_mode]
    return lambda times: quantiles_of(times, quantiles) if len(quantiles) != 1 else quantiles_of(times, quantiles)[0]


def _summarize_statistics(times: list[float], quantiles: Sequence[float] | None, return_mode: str) -> Any:
    """For libraries that take their own timings."""
    return _summary(quantiles, return_mode)(times)


def _forget_gradients(tensors: Iterable[Any] | None) -> None:
    for tensor in tensors or ():
        tensor.grad = None


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = _USUAL_REP,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The milliseconds that `fn` takes, after about `warmup` ms of calls and over about `rep` ms of them.

    On a GPU this is device time with a cold L2. It gives the quantiles if any are asked for, else the "min", "max",
    "mean" or "median", or "all" the times.
    """
    summarize = _summary(quantiles, return_mode)
    if isinstance(fn, Trial) and tuple(quantiles or ()) == TUNER_QUANTILES:
        return fn.time(rep)
    stopwatch, estimate = _warm_up(fn)
    each = estimate + (0.1 if stopwatch.clears_cache else 0.005)
    for _ in range(max(1, int(warmup / each))):
        fn()
    repeats = max(1, int(rep / each))
    return summarize(stopwatch.milliseconds(fn, repeats, lambda: _forget_gradients(grad_to_none)))


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As `do_bench`, but for calls back to back in a CUDA graph of about `rep` ms. It needs PyTorch."""
    import torch

    summarize = _summary(quantiles, return_mode)
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call, unused-ignore]
        stopwatch, estimate = _warm_up(fn)
        repeats = min(max(1, int(rep / max(estimate, 1e-3))), 1000)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(repeats):
                _forget_gradients(grad_to_none)
                fn()
        return summarize([time / repeats for time in stopwatch.milliseconds(graph.replay, 10)])
