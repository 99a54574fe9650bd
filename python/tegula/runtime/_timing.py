"""Timing calls by a device's own clock."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from tegula import _native
from tegula.errors import DeviceError
from tegula.runtime._arguments import ON_HOST, current_stream
from tegula.runtime._memory import Scratch

_FLUSH_BYTES = 256 << 20


class Stopwatch:
    """On a GPU each call starts with a cold L2. Clearing it also keeps the device busy while the call is queued."""

    def __init__(self, place: int) -> None:
        self._device = _native.device_at(place)
        self._stream = current_stream(place)
        self._flush = None
        if place != ON_HOST:
            with suppress(DeviceError):  # On a full device, times with a warm cache are better than none.
                self._flush = Scratch(place, _FLUSH_BYTES)

    def milliseconds(
        self, call: Callable[[], object], repeats: int, prepare: Callable[[], object] | None = None
    ) -> list[float]:
        """`prepare` runs before each call, and is not timed."""
        events = [(self._device.make_event(), self._device.make_event()) for _ in range(repeats)]
        for start, end in events:
            if prepare:
                prepare()
            if self._flush:
                self._device.zero(self._flush.address, self._flush.nbytes, self._stream)
            start.record(self._stream)
            call()
            end.record(self._stream)
        self._device.synchronize()
        return [end.seconds_since(start) * 1e3 for start, end in events]

    def repeats_in(self, budget: float, call_time: float) -> int:
        """How many timed calls fit in a budget; both times are in milliseconds."""
        overhead = 0.1 if self._flush else 0.005
        return max(1, int(budget / (call_time + overhead)))


def quantiles_of(times: Sequence[float], quantiles: Sequence[float]) -> list[float]:
    """Interpolates linearly between neighbours."""
    if not all(0 <= quantile <= 1 for quantile in quantiles):
        raise ValueError(f"quantiles lie between 0 and 1, unlike {list(quantiles)}")
    ordered = sorted(times)

    def at(quantile: float) -> float:
        index, fraction = divmod(quantile * (len(ordered) - 1), 1)
        low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
        return low + (high - low) * fraction

    return [at(quantile) for quantile in quantiles]
