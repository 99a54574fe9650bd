"""Tells apart the objects that kernels are given as constants.

An object goes by what it holds, so equal ones share a variant. One that is *pinned* goes by its identity instead, and
what kernels read of it is watched, as of a global. That is for objects whose identity a kernel may notice, and for
those that are too large or too restless to go by all that they hold.
"""

import enum
import functools
import weakref
from collections.abc import Hashable
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tegula.errors import CompilationError
from tegula.language._dtypes import dtype
from tegula.runtime._decorated import Decorated
from tegula.runtime._observations import (
    ABSENT,
    CONTAINERS,
    NEVER,
    Observation,
    Place,
    is_inert,
    is_native,
    is_plain,
    is_tensor,
    observe,
    observe_array,
    stored_attributes,
)

_MOST_RECENT = 64
_MOST_PARTS = 512
_MOST_CHANGES = 4
_TRANSPARENT = (object, tuple, frozenset, SimpleNamespace, *CONTAINERS)

_pinned: dict[int, object] = {}
_latest_pin = SimpleNamespace(token=object())


def pin(value: object) -> None:
    address = id(value)
    if address in _pinned:
        return
    try:
        _pinned[address] = weakref.ref(value, functools.partial(_pinned.pop, address))
    except TypeError:
        _pinned[address] = value
    _latest_pin.token = object()


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


class Fingerprint:
    """`key` is equal for two objects only if they hold the same, and stays right while `observations` hold.

    Neither `==` nor `repr` will do: one confuses a field of 1 with 1.0, and the other leaves fields out.
    """

    def __init__(self, value: object) -> None:
        self.observations: list[Observation] = []
        self.covered: dict[int, object] = {}  # The parts whose whole state is in the key.
        self.size = 0
        self._order: dict[int, tuple[int, object]] = {}
        try:
            self.key = self._key_of(value)
        except RecursionError:
            pin(value)
            self.key, self.observations, self.covered = _Identity(value), [], {}

    def _key_of(self, value: Any) -> Hashable:
        self.size += 1
        kind: Any = type(value)
        if is_plain(value):
            return kind, value if kind in (int, str, bytes) or issubclass(kind, (dtype, enum.Enum)) else repr(value)
        if kind is tuple:
            return kind, *map(self._key_of, value)
        if goes_by_identity(value):
            return _Identity(value)
        if id(value) in self._order:
            return self._order[id(value)][0]
        self._order[id(value)] = len(self._order), value
        if not is_native(kind):
            self._read(observe(Place.ATTRIBUTE, value, "__class__"))
        if kind.__dictoffset__:
            self.covered[id(value)] = value
        if issubclass(kind, Decorated):
            text = self._read(observe(Place.ATTRIBUTE, value, "src")) if kind._is_compiled else None
            return kind, self._key_of(value.fn), text
        return kind, self._contents_of(value), *map(self._read, stored_attributes(value))

    def _read(self, observation: Observation) -> Hashable:
        self.observations.append(observation)
        return self._key_of(observation.value)

    def _contents_of(self, value: Any) -> Hashable:
        """All but its attributes."""
        kind = type(value)
        if kind is MethodType:
            return self._key_of((value.__func__, value.__self__))
        if kind is functools.partial:
            return self._key_of((value.func, value.args, value.keywords))
        if kind is range:  # Those of the same items are equal.
            return value.start, value.stop, value.step
        if kind is MappingProxyType:
            self.observations.append(NEVER)
            return self._key_of(tuple(value.items()))
        if kind is FunctionType:
            parts = [observe(Place.ATTRIBUTE, value, name) for name in ("__defaults__", "__kwdefaults__")]
            parts += [observe(Place.CELL, cell) for cell in value.__closure__ or ()]
            return _Identity(value.__code__), _Identity(value.__globals__), *map(self._read, parts)
        if issubclass(kind, (tuple, frozenset, *CONTAINERS)):
            self.covered[id(value)] = value
            return self._read(observe(Place.ITEMS, value))
        if not _has_hidden_state(kind):
            self.covered[id(value)] = value
            return None
        with suppress(TypeError):
            return hash(value), value
        with suppress(TypeError, ValueError), memoryview(value) as view:
            self.covered[id(value)] = value
            self.size += view.nbytes // 64
            return view.format, view.shape, *map(self._read, observe_array(value))
        self.observations.append(NEVER)
        return repr(value)


def goes_by_identity(value: Any) -> bool:
    kind = type(value)
    if id(value) in _pinned or is_inert(value) or is_tensor(value):
        return True
    if kind is object or issubclass(kind, (type, ModuleType, enum.Enum)):
        return True
    if kind is FunctionType:
        return "<" not in value.__qualname__  # Lambdas and local functions are made again and again.
    if issubclass(kind, Decorated):
        with suppress(CompilationError):
            return value.fn is None or goes_by_identity(value.fn) or (kind._is_compiled and not value.src)
        return True
    return value is ABSENT or (_has_no_equality(value) and kind is not functools.partial and _has_hidden_state(kind))


def _has_no_equality(value: object) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is object.__eq__


def _has_hidden_state(kind: type) -> bool:
    return any(
        is_native(base) or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
        for base in kind.__mro__
        if base not in _TRANSPARENT
    )


class _Entry(NamedTuple):
    """The native table reads the first three by position."""

    number: int
    observations: list[Observation]
    is_lasting: bool
    value: object
    changes: int


class Numbering:
    """The part of the native `ConstantTable` that runs for an object that is new to it, or has changed."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.recent: dict[int, _Entry] = {}
        self._firsts: dict[Hashable, tuple[object]] = {}

    def enter(self, value: object) -> _Entry:
        pins = observe(Place.ATTRIBUTE, _latest_pin, "token")
        fingerprint, earlier = Fingerprint(value), self.recent.get(id(value))
        observations = fingerprint.observations and [pins, *fingerprint.observations]
        changes = earlier.changes + (fingerprint.key not in self._firsts) if earlier else 0
        if observations and _has_no_equality(value):
            is_large = fingerprint.size > _MOST_PARTS
            if changes > _MOST_CHANGES or (is_large and earlier):
                pin(value)
                return self.enter(value)
            if is_large:
                observations = [NEVER]

        first = self._firsts.setdefault(fingerprint.key, (value,))
        if len(self.recent) >= _MOST_RECENT:
            self.recent.clear()
        entry = _Entry(id(first), observations, not observations and first[0] is value, value, changes)
        self.recent[id(value)] = entry
        return entry
