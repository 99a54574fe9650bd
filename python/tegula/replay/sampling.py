"""What a recording keeps of a launch's arrays: their layout, their indices whole, and a sample of other values."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy

from tegula import _native
from tegula._devices.places import NOWHERE, ON_HOST
from tegula.replay.recording import ALIGNMENT, Array, Block, Unrecordable, is_float
from tegula.runtime._arguments import describe_array, size_of

_MARGIN = 16 << 20  # A kernel may reach past a view into its storage. This much on either side comes along.
_RUNS, _RUN_LENGTH = 128, 16  # A sample is so many runs of neighbours.
_MOST_FLOAT_BYTES, _MOST_INTEGER_BYTES, _MOST_INDEX_BYTES = 16 << 10, 256 << 10, 64 << 20  # Kept whole.
_INDEX_LIMIT = 1 << 30  # Packed weights and hashes soon pass it.
ADDRESSES = range(1 << 40, 1 << 48)


class Live:
    """An array of the running program."""

    def __init__(self, name: str, value: Any) -> None:
        found = describe_array(value)
        if found is None or found.place == NOWHERE or not (span := found.view or found.storage):
            raise Unrecordable(f"the extent of '{name}' is unknown")
        self.name, self.value, self.span = name, value, span
        self.address, self.element, self.place = found.address, found.element, found.place
        self.size = size_of(found.element)
        self.storage = found.storage if found.storage and span[0] < span[1] else span
        self.shape, self.strides = self._layout()

    def _layout(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        value = self.value
        steps = None
        if hasattr(value, "element_size") and hasattr(value, "stride"):
            steps = [stride * value.element_size() for stride in value.stride()]
        elif hasattr(value, "stride"):
            steps = [stride * self.size for stride in value.stride()]
        elif hasattr(value, "strides"):
            steps = value.strides
        if steps is None or getattr(value, "itemsize", self.size) != self.size or any(s % self.size for s in steps):
            return ((self.span[1] - self.address) // self.size,), (1,)
        return tuple(map(int, value.shape)), tuple(step // self.size for step in steps)

    def read(self, starts: Sequence[int], length: int) -> bytes:
        """So many bytes from each address."""
        device, pieces = _native.device_at(self.place), numpy.empty((len(starts), length), numpy.uint8)
        device.synchronize()
        for index, start in enumerate(starts):
            device.copy(pieces.ctypes.data + index * length, start, length, 0)
        device.synchronize()
        return pieces.tobytes()

    def sample(self) -> bytes:
        """Of its own elements, since the gaps between them may hold anything."""
        if not math.prod(self.shape):
            return b""
        axes = list(zip(self.shape, self.strides, strict=True))
        run = min(_RUN_LENGTH, max((extent for extent, stride in axes if stride == 1), default=1))
        random, offsets = numpy.random.default_rng(0), numpy.zeros(_RUNS, numpy.int64)
        for extent, stride in axes:
            offsets += stride * random.integers(
                extent - run + 1 if stride == 1 and extent >= run else extent, size=_RUNS
            )
        return self.read((self.address + offsets * self.size).tolist(), run * self.size)

    def worth_keeping(self, sample: bytes) -> tuple[int, int] | None:
        """The addresses whose very values may matter."""
        most = _MOST_FLOAT_BYTES if is_float(self.element) else _MOST_INTEGER_BYTES
        if self.storage[1] - self.storage[0] <= most:
            return self.storage
        if not is_float(self.element) and self.size >= 4:
            values = numpy.frombuffer(sample, f"i{self.size}")
            most = _MOST_INDEX_BYTES if ((values > -_INDEX_LIMIT) & (values < _INDEX_LIMIT)).all() else most
        return self.span if self.span[1] - self.span[0] <= most else None


def outline(arrays: Sequence[Live]) -> Hashable:
    """Equal for launches whose arrays differ only in their values and in where they were allocated."""

    def overlaps(array: Live) -> tuple[tuple[int, int], ...]:
        return tuple(
            (index, array.address - other.address)
            for index, other in enumerate(arrays)
            if other.span[0] < array.span[1] and array.span[0] < other.span[1]
        )

    return tuple((array.element, array.shape, array.strides, array.address % 16, overlaps(array)) for array in arrays)


def capture(arrays: Sequence[Live], outputs: Sequence[Live] = ()) -> tuple[list[Block], list[Array]]:
    """What `outputs` hold is left out: it may be anything, even the very results that they are about to get."""

    def reach(array: Live) -> tuple[int, int]:
        return max(array.storage[0], array.span[0] - _MARGIN), min(array.storage[1], array.span[1] + _MARGIN)

    groups: list[list[Live]] = []
    for array in sorted(arrays, key=reach):
        if groups and any(reach(array)[0] < reach(other)[1] for other in groups[-1]):
            groups[-1].append(array)
        else:
            groups.append([array])

    blocks = []
    captured: dict[Live, Array] = {}
    for number, group in enumerate(groups):
        start = reach(group[0])[0] // ALIGNMENT * ALIGNMENT
        size = max(reach(array)[1] for array in group) - start
        blocks.append(Block(size // ALIGNMENT * ALIGNMENT + ALIGNMENT, group[0].place == ON_HOST and size > 0))
        captured |= {array: _capture(array, number, start, array in outputs) for array in group}
    return blocks, [captured[array] for array in arrays]


def _capture(array: Live, block: int, start: int, is_output: bool) -> Array:
    sample = b"" if is_output else array.sample()
    if array.element in ("i64", "u64"):
        values = [value for value in numpy.frombuffer(sample, "i8").tolist() if value]
        if values and all(value in ADDRESSES for value in values):
            raise Unrecordable(f"'{array.name}' holds addresses")
    whole = array.worth_keeping(sample)
    kept = (whole[0] - start, array.read([whole[0]], whole[1] - whole[0])) if whole and sample else None
    span = array.span[0] - start, array.span[1] - start
    return Array(
        array.name, array.element, array.shape, array.strides, block, array.address - start, span, sample, kept
    )
