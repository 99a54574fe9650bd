"""What this machine's cores reach at best. A CPU does not tell its limits, so they are measured."""

import functools
import weakref
from collections.abc import Callable

from tegula import _native
from tegula._devices.places import ON_HOST
from tegula.profiling import host_kernels
from tegula.runtime._arguments import Description

_BLOCK, _SIDE, _FLOAT_BYTES = 1024, 64, 4
_MOST_BYTES = 1 << 29  # Past any cache.
_BYTES_A_RUN, _PRODUCTS_A_RUN, _RUNS = 1 << 27, 400, 8


def bytes_per_second(nbytes: int, threads: int) -> float:
    """For about so much memory, since a cache that holds it is far faster."""
    share = max(min(nbytes, _MOST_BYTES) // threads // _FLOAT_BYTES, 4 * _BLOCK)
    return _update_rate(1 << share.bit_length() - 1, threads)


@functools.cache
def operations_per_second(threads: int) -> float:
    x = _Zeros(threads * _SIDE**2)
    seconds = _best_seconds(lambda: host_kernels.multiply[(threads,)](x, _PRODUCTS_A_RUN, _SIDE))
    return threads * _PRODUCTS_A_RUN * 2 * _SIDE**3 / seconds


@functools.cache
def _update_rate(span: int, threads: int) -> float:
    x = _Zeros(threads * span)
    rounds = max(_BYTES_A_RUN // (span * _FLOAT_BYTES), 1)
    seconds = _best_seconds(lambda: host_kernels.update[(threads,)](x, span, rounds, _BLOCK))
    return 2 * rounds * x.nbytes / seconds


class _Zeros:
    """Floats that need no NumPy."""

    def __init__(self, count: int) -> None:
        host, self.nbytes = _native.device_at(ON_HOST), count * _FLOAT_BYTES
        address = host.allocate(self.nbytes)
        weakref.finalize(self, host.release, address)
        host.zero(address, self.nbytes, 0)
        self.__tegula_array__ = Description(address, "fp32", ON_HOST, (address, address + self.nbytes), 0)


def _best_seconds(run: Callable[[], object]) -> float:
    return min(_native.Stopwatch(ON_HOST, 0).milliseconds(run, _RUNS)) / 1e3
