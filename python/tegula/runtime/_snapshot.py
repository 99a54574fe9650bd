"""Lets the autotuner run a kernel many times and leave no trace."""

from collections.abc import Iterable
from typing import Any

from tegula import _native
from tegula.errors import DeviceError
from tegula.runtime._arguments import ON_HOST, Description, describe_array
from tegula.runtime._memory import Scratch


def _overlap(first: Description, second: Description) -> bool:
    if first.storage is None or second.storage is None:
        return first.address == second.address
    return first.storage[0] < second.storage[1] and second.storage[0] < first.storage[1]


class Snapshot:
    """One copy of each storage that trial runs would corrupt."""

    def __init__(self, place: int) -> None:
        """`place` is where the kernel runs."""
        self._place = place
        self._copies: dict[tuple[int, int], tuple[Description, Scratch]] = {}
        self._clones: dict[int, tuple[Any, Any]] = {}

    def add_updated(self, accesses: Iterable[tuple[object, bool, bool]]) -> bool:
        """Adds what is both read and written, through one argument or two. Returns whether it could add all of it."""
        arrays = [
            (value, found, read, written) for value, read, written in accesses if (found := describe_array(value))
        ]
        sources = [found for _, found, read, _ in arrays if read]
        updated = [value for value, found, _, written in arrays if written and any(_overlap(found, s) for s in sources)]
        return [self.add(value) for value in updated].count(False) == 0

    def add(self, value: Any) -> bool:
        """Returns whether the array's extent could be found."""
        array = describe_array(value)
        if array is None or array.storage in self._copies or id(value) in self._clones:
            return True
        if array.storage is None:
            clone = getattr(value, "clone", None) or getattr(value, "copy", None)
            if clone:
                self._clones[id(value)] = value, clone()
            return clone is not None
        begin, end = array.storage
        try:
            copy = Scratch(array.place, end - begin)
        except DeviceError:
            copy = Scratch(ON_HOST, end - begin)
        self._copy(array, copy.address, begin, copy.nbytes)
        self._copies[array.storage] = array, copy
        return True

    def restore(self) -> None:
        for (begin, _), (array, copy) in self._copies.items():
            self._copy(array, begin, copy.address, copy.nbytes)
        for value, clone in self._clones.values():
            if hasattr(value, "copy_"):
                value.copy_(clone)
            else:
                value[...] = clone

    def close(self) -> None:
        """Waits for the last copies, so that their sources may be freed."""
        for place in {array.place for array, _ in self._copies.values()}:
            _native.device_at(place).synchronize()

    def _copy(self, array: Description, to: int, source: int, nbytes: int) -> None:
        if array.place != self._place:  # Pinned or a peer's memory, which no stream orders against the kernel.
            _native.device_at(self._place).synchronize()
        _native.device_at(array.place).copy(to, source, nbytes, array.stream)
