"""What a place in a Python object held when it was looked at. `_native.all_hold` tests a list of these quickly."""

import enum
import sys
from collections import deque
from collections.abc import Hashable, Iterator
from numbers import Number
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from tegula import _native
from tegula.language._dtypes import dtype
from tegula.language._symbolic import Builtin, base_value

ABSENT: Any = NotImplemented
CONTAINERS = (list, dict, set, deque)

_IMMUTABLE_CLASS, _HEAP_CLASS = 1 << 8, 1 << 9


class Place(enum.IntEnum):
    CELL = 0
    ITEM = 1  # Of a dict.
    ATTRIBUTE = 2  # As it is stored: a property is not called.
    ITEMS = 3  # All of a container's; of a dict, keys and values in turn.
    BYTES = 4
    UNKNOWN = 5  # An observation of this never holds.


class Observation(NamedTuple):
    place: Place
    owner: Any
    key: Any
    value: Any

    @property
    def address(self) -> Hashable:
        return self.place, id(self.owner), self.key

    def holds(self) -> bool:
        return _native.all_hold([self])


NEVER = Observation(Place.UNKNOWN, None, None, None)


def observe(place: Place, owner: object, key: object = None) -> Observation:
    return Observation(place, owner, key, _native.look(place, owner, key))


def is_plain(value: object) -> bool:
    """Whether it is a value with no parts that could change."""
    return value is None or issubclass(type(value), (int, float, str, bytes, dtype, Number))


def is_inert(value: object) -> bool:
    """Whether nothing in it can bear on a kernel's code: it is a part of Tegula, or a logger."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        return str(vars(value).get("__name__")).partition(".")[0] == "tegula"
    return issubclass(kind, (Builtin, base_value, getattr(sys.modules.get("logging"), "Logger", Builtin)))


def is_tensor(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def observe_array(array: object) -> list[Observation]:
    """Of a tensor only the version, which misses what NumPy and kernels write."""
    if is_tensor(array):
        return [observe(Place.ATTRIBUTE, array, "_version")]
    return [observe(Place.BYTES, array), *(observe(Place.ATTRIBUTE, array, name) for name in ("shape", "dtype"))]


def is_native(kind: type) -> bool:
    """Whether a class is built into Python or an extension, and cannot be assigned to."""
    return kind.__flags__ & (_IMMUTABLE_CLASS | _HEAP_CLASS) != _HEAP_CLASS


def stored_attributes(value: object) -> Iterator[Observation]:
    """An instance's `__dict__` and its slots."""
    slots = (
        name
        for base in type(value).__mro__
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if isinstance(slot, MemberDescriptorType)
    )
    if type(value).__dictoffset__:
        yield observe(Place.ATTRIBUTE, value, "__dict__")
    yield from (observe(Place.ATTRIBUTE, value, name) for name in slots)
