"""The least time in which a device could do a launch's work."""

from collections.abc import Mapping

from tegula import _native, language
from tegula._devices.places import ON_HOST
from tegula.profiling import host_peaks
from tegula.profiling.log import Entry
from tegula.testing import peaks

_DOTS = {"dot8": language.int8, "dot16": language.float16, "dot32": language.float32}


def describe_device(place: int) -> Entry:
    """With a GPU's nominal rates, by the second. The host's are measured once the program has left it alone."""
    properties = _native.device_at(place).properties
    device: Entry = {"place": place, "product": properties.name, "processors": properties.multiprocessors}
    if place == ON_HOST:
        return device
    clock = properties.clock_khz
    teraflops = {kind: peaks.get_max_tensorcore_tflops(dtype, clock, place) for kind, dtype in _DOTS.items()}
    teraflops["vector"] = peaks.get_max_simd_tflops(language.float32, clock, place)
    operations = {kind: rate * 1e12 for kind, rate in teraflops.items()}
    return device | {"bytes": peaks.get_dram_gbps(place) * 1e9, "operations": operations}


def least_seconds(device: Entry, nbytes: int, operations: Mapping[str, int]) -> tuple[float, float]:
    """For the bytes, and for the operations."""
    if device["place"] != ON_HOST:  # Its tensor cores work beside its other units.
        return nbytes / device["bytes"], max(count / device["operations"][kind] for kind, count in operations.items())
    threads = device["processors"]
    for_bytes = nbytes / host_peaks.bytes_per_second(nbytes, threads)
    return for_bytes, sum(operations.values()) / host_peaks.operations_per_second(threads)


def headline(device: Entry) -> str:
    if device["place"] == ON_HOST:
        threads = device["processors"]
        rate = host_peaks.operations_per_second(threads) / 1e9
        return f"CPU, {threads} thread{'s' * (threads > 1)}: {rate:.0f} GFLOP/s, and bandwidth by size, as measured now"
    rates = device["bytes"] / 1e9, device["operations"]["dot16"] / 1e12, device["operations"]["vector"] / 1e12
    return "{}: nominally {:.0f} GB/s, {:.0f} TFLOP/s in 16-bit dots, {:.0f} outside dots".format(
        device["product"], *rates
    )
