"""Tells apart the objects that kernels are given as constants."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from numbers import Number
from types import MemberDescriptorType
from typing import Any


def fingerprint(value: object, around: tuple[int, ...] = ()) -> Hashable:
    """Equal for two objects only if a kernel cannot tell them apart.

    Neither `==` nor `repr` will do: one confuses a field of 1 with 1.0, and the other leaves fields out.
    """
    kind: Any = type(value)
    if kind.__eq__ is object.__eq__ and kind.__hash__ is not None:
        return value
    if id(value) in around:
        return around.index(id(value))
    parts = tuple(fingerprint(part, (*around, id(value))) for part in _parts_of(value))
    return kind, _whole(value), parts


def _whole(value: object) -> Hashable:
    """Stands for whatever state is hidden from Python."""
    if type(value) in (tuple, list, dict, set, frozenset):
        return None
    if isinstance(value, Number):
        return repr(value)  # With the sign of a zero.
    with suppress(TypeError):
        hash(value)
        return value
    with suppress(TypeError, ValueError):
        view = memoryview(value)  # type: ignore[arg-type]
        return view.format, view.shape, view.tobytes()
    return None if type(value).__repr__ is object.__repr__ else repr(value)


def _parts_of(value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, (tuple, list, set, frozenset)):
        yield from value
    yield from getattr(value, "__dict__", {}).items()
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, MemberDescriptorType) and hasattr(value, name):
                yield name, getattr(value, name)
