"""Finds the places that Python code may read, without running it.

The code is taken to read each attribute that any of it names, of each object that it can get at, and the whole of each
container.
"""

import contextvars
import enum
import functools
import gc
import os
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

from tegula.language._constexpr import BINARY_OPERATORS, COMPARISONS, UNARY_OPERATORS, constexpr
from tegula.runtime._decorated import Decorated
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

_MOST_PLACES, _MOST_FUNCTIONS = 1 << 16, 256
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

    def __init__(self, packages: Iterable[str] = ()) -> None:
        self.packages = set(packages)  # The installed ones whose code is followed as the user's own is.
        self.observations: list[Observation] = []
        self.variables: list[Observation] = []  # Those of globals and cells that the code does not assign.
        self.counters: list[Observation] = []  # Of places that some of the code updates, as by `+=`.
        self.functions: list[FunctionType] = []
        self.jit_functions: list[Decorated] = []
        self.arrays: list[Any] = []
        self.is_reflective = False
        self.has_hidden_state = False  # Whether it may read what no observation shows.
        self.size = 0
        self._met: dict[int, object] = {}
        self._unexplored: list[object] = []
        self._owners: list[_Owner] = []
        self._names: dict[str, None] = {}
        self._texts: dict[str, None] = {}
        self._assigned: set[str] = set()
        self._counters: set[str] = set()

    def meet(self, value: object) -> None:
        self.size += 1
        if type(value) is str and value.isidentifier():
            self._texts[value] = None
        elif not is_plain(value) and id(value) not in self._met:
            self._met[id(value)] = value
            self._unexplored.append(value)

    def name(self, attributes: Iterable[str]) -> None:
        self._names |= dict.fromkeys(name for name in attributes if not name.startswith("__"))

    def read_path(self, function: Any, path: Sequence[str]) -> None:
        """Reads a variable, and then the attributes that follow it for as long as they are those of modules."""
        observation = observe_variable(function, path[0])
        if observation.value is ABSENT:
            return
        self.variables.append(observation)
        self._add(observation)
        for name in path[1:]:
            if not isinstance(observation.value, ModuleType) or is_inert(observation.value):
                return
            self._add(observation := observe(Place.ATTRIBUTE, observation.value, name))

    def finish(self) -> None:
        progress = None
        while progress != (progress := (len(self._met), len(self._names), len(self._texts), self.is_reflective)):
            while self._unexplored and self.size < _MOST_PLACES and len(self.functions) < _MOST_FUNCTIONS:
                self._explore(self._unexplored.pop())
            if self._unexplored:
                self.has_hidden_state = True
                break
            for owner in self._owners:
                self._read_attributes(owner)
        self.counters += [found for found in self.observations if found.key in self._counters]
        self.observations = [found for found in self.observations if found.key not in self._counters]
        self.variables = [found for found in self.variables if found.key not in self._assigned]

    def _add(self, observation: Observation) -> None:
        self.observations.append(observation)
        self.meet(observation.value)

    def _explore(self, value: Any) -> None:
        kind = type(value)
        if is_inert(value) or (issubclass(kind, ModuleType) and not self._is_followed(vars(value))):
            return
        if issubclass(kind, Decorated) and kind._is_compiled:
            self.jit_functions.append(value)
        elif issubclass(kind, Decorated):
            self.packages.add(package_of(value.fn))
            self.meet(value.fn)
        elif issubclass(kind, constexpr):
            self._add(observe(Place.ATTRIBUTE, value, "value"))
        elif is_tensor(value) or _has_buffer(value):
            self.arrays.append(value)
        else:
            for part in fixed_parts_of(value):
                self.meet(part)
            if issubclass(kind, CONTAINERS):
                self._add(observe(Place.ITEMS, value))
            if kind is FunctionType and self._is_followed(value.__globals__, value.__code__.co_filename):
                self._read_function(value)
            if issubclass(kind, type):
                self._meet_methods(value, _CONSTRUCTORS)
            self.has_hidden_state |= issubclass(kind, (threading.local, contextvars.ContextVar))
            self.meet(os.environ if value is os.getenv else observe(Place.ATTRIBUTE, value, "__wrapped__").value)
            self._meet_methods(kind, _UNNAMED_METHODS)
            if issubclass(kind, ModuleType):
                self.meet(vars(value).get("__getattr__"))
            if not is_native(value) if issubclass(kind, type) else kind.__dictoffset__ or not is_native(kind):
                self._owners.append(_Owner(value, set()))

    def _read_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        mentions = mentions_of(function.__code__)
        self.name(mentions.attributes)
        self._texts |= dict.fromkeys(mentions.texts)
        self._assigned |= mentions.assigned
        self._counters |= mentions.counters
        variables = [path[0] for path in mentions.paths]
        self.is_reflective |= not _REFLECTION.isdisjoint((*variables, *mentions.attributes))
        for path in (*mentions.paths, *((text,) for text in mentions.texts if "globals" in variables)):
            self.read_path(function, path)
        for name in mentions.modules:
            self.meet(sys.modules.get(name.partition(".")[0]))
            self.meet(sys.modules.get(name))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._add(observe(Place.ATTRIBUTE, function, name))

    def _meet_methods(self, kind: type, names: Iterable[str]) -> None:
        """In every base, since `super` can reach them."""
        for base in kind.__mro__:
            for name in () if is_native(base) or base.__module__ == "enum" else filter(vars(base).__contains__, names):
                member = vars(base)[name]
                self.meet(member)
                # A library's globals are not followed, but its methods tell where an object keeps its state.
                for method in (member, *fixed_parts_of(member)):
                    if isinstance(method, FunctionType):
                        mentions = mentions_of(method.__code__)
                        self.name((*mentions.attributes, *mentions.texts))

    def _read_attributes(self, owner: "_Owner") -> None:
        value, done = owner
        kind = type(value)
        is_class, is_module = issubclass(kind, type), issubclass(kind, ModuleType)
        asked = self._texts if self.is_reflective and kind is not FunctionType else {}
        names = [name for name in self._names | asked if name not in done]
        done.update(names)
        for name in names:
            observation = observe(Place.ATTRIBUTE, value, name)
            if observation.value is ABSENT and name not in asked:
                continue
            if (is_module or not self._is_library_method(observation.value)) and observation.holds():
                self._add(observation)
            # An instance's attribute may hide that of its class, and a class's that of a base.
            for base in value.__mro__[1:] if is_class else kind.__mro__:
                if name in vars(base) and vars(base)[name] is not observation.value and is_plain(vars(base)[name]):
                    self._add(observe(Place.ATTRIBUTE, base, name))
        self._meet_methods(value if is_class else kind, names)
        if (
            self.is_reflective
            and not issubclass(kind, (type, ModuleType, FunctionType, enum.Enum))
            and "__dict__" not in done
        ):
            done.add("__dict__")
            for observation in stored_attributes(value):
                self._add(observation)
            self._meet_methods(kind, ["__repr__"])

    def _is_followed(self, variables: dict[str, Any], file: str | None = None) -> bool:
        """Of a module or its function. Every launch checks what was read, so libraries are taken to be constant."""
        package, file = _package_with(variables), file or str(variables.get("__file__"))
        if "/site-packages/" in file or "/dist-packages/" in file:
            return package != "tegula" and package in self.packages
        return (
            package != "tegula" and package not in sys.builtin_module_names and not file.startswith(_STANDARD_LIBRARY)
        )

    def _is_library_method(self, member: object) -> bool:
        if isinstance(member, FunctionType):
            return "." in member.__qualname__ and not self._is_followed(member.__globals__, member.__code__.co_filename)
        return type(member) in (type(dict.get), type(dict.__len__))


class _Owner(NamedTuple):
    """An object that has attributes, and the names that it has been asked for."""

    value: Any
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


def package_of(function: Any) -> str:
    return _package_with(function.__globals__)


def _package_with(variables: dict[str, Any]) -> str:
    return str(variables.get("__name__")).partition(".")[0]
