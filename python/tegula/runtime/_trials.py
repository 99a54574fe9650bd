"""The autotuner's trial runs: timing them, undoing them, showing their progress and keeping their results."""

import functools
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from tegula import _native
from tegula.compiler.compiler import CompiledKernel
from tegula.errors import ArgumentError
from tegula.runtime import _arguments
from tegula.runtime._snapshot import Snapshot
from tegula.runtime._timing import Stopwatch, quantiles_of

QUANTILES = (0.5, 0.2, 0.8)

_FIRST_SAMPLES = 3
_CLEAR_LOSS = 1.25  # A configuration whose first samples all take this many times the best so far gets no more.
_BUDGET_MS = 20
_MOST_SAMPLES = 40


class Trials:
    """What the trial runs for one key share."""

    def __init__(self, named: Mapping[str, object]) -> None:
        places = [(array.place, name) for name, value in named.items() for array in _arrays_in(value)]
        for place, name in places:
            # The launch would refuse it too, but only after it had been copied or cleared.
            if place == _arguments.NOWHERE and not named.get("warmup"):
                raise ArgumentError(f"argument '{name}' has no memory; it can stand for an array only in `warmup`")
        self.place = max(places)[0] if places else _arguments.current_place()
        self.snapshot = Snapshot(self.place)
        self.warned = False
        self._best = math.inf

    def protect(self, kernel: object, named: Mapping[str, object], declared: Iterable[str]) -> bool:
        """Adds to the snapshot the declared arrays and what the kernel updates. Returns whether that is surely all."""
        added = [self.snapshot.add(named.get(name)) for name in declared]
        if not isinstance(kernel, CompiledKernel):
            return all(added)
        accesses = kernel._accesses(named)
        added.append(self.snapshot.add_updated(accesses))
        targets = [value for value, _, written in accesses if written]
        strays = kernel._facts["uses_raw_pointers"] and bool(targets)
        return all(added) and not strays and not any(isinstance(value, int) for value in targets)

    def sample(self, launch: Callable[[], None], prepare: Callable[[], None], budget: float | None) -> list[float]:
        """The `QUANTILES` of a launch's time in milliseconds, spending about `budget` of them."""
        stopwatch = self._stopwatch
        started = time.perf_counter()
        times = stopwatch.milliseconds(launch, _FIRST_SAMPLES, prepare)
        if min(times) < _CLEAR_LOSS * self._best:
            # The budget pays for restoring the snapshot too, which may take far longer than the kernel.
            each = (time.perf_counter() - started) * 1e3 / _FIRST_SAMPLES
            times += stopwatch.milliseconds(launch, min(int((budget or _BUDGET_MS) / each), _MOST_SAMPLES), prepare)
        result = quantiles_of(times, QUANTILES)
        self._best = min(self._best, result[0])
        return result

    @functools.cached_property
    def _stopwatch(self) -> Stopwatch:
        return Stopwatch(self.place)


def _arrays_in(value: Any) -> list[_arguments.Description]:
    """The arrays that an argument is, describes or holds."""
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays_in(item)]
    if hasattr(value, "block_shape"):
        value = getattr(value, "base", None)
    with suppress(ArgumentError, TypeError):  # A constexpr argument may be anything.
        if array := _arguments.describe_array(value):
            return [array]
    return []


def write_times(record: str, times: list[list[float]]) -> None:
    """A record is a file of the disk cache, with one line of times for each configuration."""
    _native.write_cached(record, "\n".join(" ".join(map(repr, row)) for row in times).encode())


def read_times(record: str | None, count: int) -> list[list[float]] | None:
    """None if the record is missing or damaged."""
    if record is None:
        return None
    try:
        times = [[float(word) for word in line.split()] for line in _native.read_cached(record).splitlines()]
    except ValueError:
        return None
    return times if len(times) == count and all(times) else None


@contextmanager
def progress(name: str) -> Iterator[Callable[[str], None]]:
    """One line on a terminal, which is gone at the end."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()

    def overwrite(text: str) -> None:
        if on_terminal:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    try:
        yield lambda step: overwrite(f"tuning {name}: {step}")
    finally:
        overwrite("")
