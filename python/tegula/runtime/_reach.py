"""Finds the places that Python code may read, without running it.

The code is taken to read each attribute that any of it names, of each object that it can get at, and the whole of each
container.
"""

import contextvars
import functools
import gc
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

from tegula.language._constexpr import BINARY_OPERATORS, COMPARISONS, UNARY_OPERATORS, constexpr
from tegula.runtime._mentions import mentions_of
from tegula.runtime._observations import (
    ABSENT,
    CONTAINERS,
    Observation,
    Place,
    is_inert,
    is_native,
    is_plain,
    is_tensor,
    observe,
    stored_attributes,
)
from tegula.runtime.jit import JITCallable, JITFunction

_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")
_VIEWS: tuple[type, ...] = (MappingProxyType, type({}.keys()), type({}.values()), type({}.items()))
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_UNNAMED_METHODS = [
    f"__{name}__"
    for names in (
        ("call", "getattr", "getattribute", "get", "getitem", "missing", "contains", "iter", "next", "len"),
        ("bool", "index", "int", "float", "str", "format", "enter", "exit"),
        (*BINARY_OPERATORS.values(), *COMPARISONS.values(), *UNARY_OPERATORS.values()),
        (f"r{name}" for name in BINARY_OPERATORS.values()),
    )
    for name in names
]
# Code that mentions one of these may read attributes that it does not name.
_REFLECTION = frozenset(
    ("getattr", "hasattr", "vars", "__dict__", "attrgetter", "asdict", "astuple", "replace", "copy", "deepcopy", "repr")
)


class Reach:
    """Meet the code and what it is given, and then call `finish`."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self.variables: list[Observation] = []  # Those of globals and cells that the code does not assign.
        self.functions: list[FunctionType] = []
        self.jit_functions: list[JITFunction[Any]] = []
        self.arrays: list[Any] = []
        self.is_reflective = False
        self.has_hidden_state = False  # Whether it may read what no observation shows.
        self.size = 0
        self._met: dict[int, object] = {}
        self._unexplored: list[tuple[object, str | None]] = []
        self._owners: list[_Owner] = []
        self._names: dict[str, None] = {}
        self._texts: dict[str, None] = {}
        self._assigned: set[str] = set()
        self._counters: set[str] = set()

    def meet(self, value: object, package: str | None = None) -> None:
        """`package` is that of the code that holds the value; None stands for a kernel."""
        self.size += 1
        if type(value) is str and value.isidentifier():
            self._texts[value] = None
        elif not is_plain(value) and id(value) not in self._met:
            self._met[id(value)] = value
            self._unexplored.append((value, package))

    def name(self, attributes: Iterable[str]) -> None:
        self._names |= dict.fromkeys(name for name in attributes if not name.startswith("__"))

    def read_variable(self, function: Any, name: str, package: str | None) -> None:
        if (observation := observe_variable(function, name)).value is not ABSENT:
            self.variables.append(observation)
            self._add(observation, package)

    def finish(self) -> None:
        progress = None
        while progress != (progress := (len(self._met), len(self._names), len(self._texts), self.is_reflective)):
            while self._unexplored:
                self._explore(*self._unexplored.pop())
            for owner in self._owners:
                self._read_attributes(owner)
        # A count of calls would make every kernel stale at every compilation.
        self.observations = [found for found in self.observations if found.key not in self._counters]
        self.variables = [found for found in self.variables if found.key not in self._assigned]

    def _add(self, observation: Observation, package: str | None) -> None:
        self.observations.append(observation)
        self.meet(observation.value, package)

    def _explore(self, value: Any, package: str | None) -> None:
        kind = type(value)
        if is_inert(value):
            return
        if issubclass(kind, JITFunction):
            self.jit_functions.append(value)
        elif issubclass(kind, JITCallable):
            self.meet(value.fn)
        elif issubclass(kind, constexpr):
            self._add(observe(Place.ATTRIBUTE, value, "value"), package)
        elif is_tensor(value) or _has_buffer(value):
            self.arrays.append(value)
        else:
            for part in fixed_parts_of(value):
                self.meet(part, package)
            if issubclass(kind, CONTAINERS):
                self._add(observe(Place.ITEMS, value), package)
            if kind is FunctionType and _is_helper(value, package):
                self._read_function(value)
            if issubclass(kind, type):
                self._meet_methods(value, _CONSTRUCTORS, package)
            self.has_hidden_state |= issubclass(kind, (threading.local, contextvars.ContextVar))
            self.meet(observe(Place.ATTRIBUTE, value, "__wrapped__").value, package)
            self._meet_methods(kind, _UNNAMED_METHODS, package)
            if issubclass(kind, ModuleType):
                self.meet(vars(value).get("__getattr__"), package)
            if not is_native(value) if issubclass(kind, type) else kind.__dictoffset__ or not is_native(kind):
                self._owners.append(_Owner(value, package, set()))

    def _read_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        package, mentions = _package_of(function), mentions_of(function.__code__)
        self.name(mentions.attributes)
        self._texts |= dict.fromkeys(mentions.texts)
        self._assigned |= mentions.assigned
        self._counters |= mentions.counters
        self.is_reflective |= not _REFLECTION.isdisjoint((*mentions.variables, *mentions.attributes))
        for name in (*mentions.variables, *(mentions.texts if "globals" in mentions.variables else ())):
            self.read_variable(function, name, package)
        for name in mentions.modules:
            self.meet(sys.modules.get(name.partition(".")[0]), package)
            self.meet(sys.modules.get(name), package)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._add(observe(Place.ATTRIBUTE, function, name), package)

    def _meet_methods(self, kind: type, names: Iterable[str], package: str | None) -> None:
        """In every base, since `super` can reach them."""
        for base in kind.__mro__:
            for name in () if is_native(base) else filter(vars(base).__contains__, names):
                member = vars(base)[name]
                self.meet(member, package)
                # A library's globals are not followed, but its methods tell where an object keeps its state.
                for method in (member, *fixed_parts_of(member)):
                    if isinstance(method, FunctionType):
                        mentions = mentions_of(method.__code__)
                        self.name((*mentions.attributes, *mentions.texts))

    def _read_attributes(self, owner: "_Owner") -> None:
        value, package, done = owner
        kind = type(value)
        is_class, is_module = issubclass(kind, type), issubclass(kind, ModuleType)
        asked = self._texts if self.is_reflective and kind is not FunctionType else {}
        names = [name for name in self._names | asked if name not in done]
        done.update(names)
        for name in names:
            observation = observe(Place.ATTRIBUTE, value, name)
            if observation.value is ABSENT and name not in asked:
                continue
            if (is_module or not _is_library_method(observation.value)) and observation.holds():
                self._add(observation, package)
            # An instance's attribute may hide that of its class, and a class's that of a base.
            for base in value.__mro__[1:] if is_class else kind.__mro__:
                if name in vars(base) and vars(base)[name] is not observation.value and is_plain(vars(base)[name]):
                    self._add(observe(Place.ATTRIBUTE, base, name), package)
        self._meet_methods(value if is_class else kind, names, package)
        if self.is_reflective and not (is_class or is_module or kind is FunctionType) and "__dict__" not in done:
            done.add("__dict__")
            for observation in stored_attributes(value):
                self._add(observation, package)
            self._meet_methods(kind, ["__repr__"], package)


class _Owner(NamedTuple):
    """An object that has attributes, and the names that it has been asked for."""

    value: Any
    package: str | None
    done: set[str]


def observe_variable(function: Any, name: str) -> Observation:
    """A name that a function uses but does not bind."""
    free = function.__code__.co_freevars
    if name in free:
        return observe(Place.CELL, function.__closure__[free.index(name)], name)
    return observe(Place.ITEM, function.__globals__, name)


def fixed_parts_of(value: Any) -> Iterable[object]:
    """What an object holds and cannot be made to let go of."""
    kind = type(value)
    if issubclass(kind, (tuple, frozenset)):
        return tuple(value)
    if issubclass(kind, functools.partial):
        return value.func, value.args, value.keywords
    if kind is MethodType:
        return value.__func__, value.__self__
    if issubclass(kind, (staticmethod, classmethod)):
        return (value.__func__,)
    if issubclass(kind, property):
        return (value.fget,)
    if issubclass(kind, _VIEWS):
        return gc.get_referents(value)
    receiver = getattr(value, "__self__", None) if is_native(kind) and callable(value) else None
    return () if receiver is None or isinstance(receiver, ModuleType) else (receiver,)


def _has_buffer(value: Any) -> bool:
    with suppress(TypeError, ValueError), memoryview(value):
        return True
    return False


def _package_of(function: Any) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_helper(function: FunctionType, callers_package: str | None) -> bool:
    """Every launch checks what was read, so the insides of other installed packages are taken to be constant."""
    file = function.__code__.co_filename
    package = _package_of(function)
    if "/site-packages/" in file or "/dist-packages/" in file:
        return package != "tegula" and callers_package in (None, package)
    return package != "tegula" and not file.startswith(_STANDARD_LIBRARY)


def _is_library_method(member: object) -> bool:
    if isinstance(member, FunctionType):
        return "." in member.__qualname__ and not _is_helper(member, "")
    return type(member) in (type(dict.get), type(dict.__len__))
