"""Which variables the ordinary Python that a kernel calls may read, so that rebinding one compiles the kernel again."""

import dis
import functools
import inspect
import os
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_UNNAMED_METHODS = ("__call__", "__new__", "__init__", "__post_init__")


def globals_of(callee: object) -> Iterator[tuple[object, str]]:
    """The scope and name of each variable and module attribute that a call may read, in its own callees too.

    Those that any of them assigns are left out: a counter would make every kernel stale at every compilation.
    """
    search = _Search()
    search.meet(callee, package=None)
    for function in search.functions:
        for path in _paths_read(function.__code__):
            search.read_along(function, path)
        search.meet_methods(function)
    assigned = {name for function in search.functions for name in _names_assigned(function.__code__)}
    return (read for read in search.reads if read[1] not in assigned)


class _Search:
    def __init__(self) -> None:
        self.functions: list[FunctionType] = []
        self.reads: list[tuple[object, str]] = []
        self._classes: list[tuple[type, str | None]] = []
        self._attributes = set(_UNNAMED_METHODS)
        self._met: dict[int, object] = {}

    def meet(self, value: Any, package: str | None) -> None:
        """Finds the functions behind a value that code of this package holds, or with None the kernel."""
        from tegula.runtime.jit import ConstexprFunction

        if id(value) in self._met or isinstance(value, ModuleType):
            return
        self._met[id(value)] = value
        if isinstance(value, ConstexprFunction):
            self.meet(value.fn, _package_of(value.fn))
        elif isinstance(value, FunctionType):
            if _is_helper(value, package):
                self.functions.append(value)
        else:
            kind = value if isinstance(value, type) else type(value)
            self._classes.append((kind, package))
            self._meet_members(kind, package, self._attributes)
        for part in _wrapped_by(value):
            self.meet(part, package)

    def meet_methods(self, function: FunctionType) -> None:
        """Any attribute that it names may be a method of any class met so far."""
        names = {step.argval for step in _steps_of(function.__code__) if step.opname in _ATTRIBUTE_LOADS}
        fresh = names - self._attributes
        self._attributes = self._attributes | fresh
        for kind, package in list(self._classes):
            self._meet_members(kind, package, fresh)

    def _meet_members(self, kind: type, package: str | None, names: set[str]) -> None:
        for base in kind.__mro__:
            for name in names & vars(base).keys():
                self.meet(vars(base)[name], package)

    def read_along(self, function: Any, path: tuple[str, ...]) -> None:
        """Reads `a`, `a.b` and so on, for as long as those are modules."""
        free = function.__code__.co_freevars
        scope = function.__closure__[free.index(path[0])] if path[0] in free else function.__globals__
        for name in path:
            try:
                value = scope.cell_contents if isinstance(scope, CellType) else scope[name]
            except (KeyError, ValueError):
                return
            self.reads.append((scope, name))
            if not isinstance(value, ModuleType):
                return self.meet(value, _package_of(function))
            scope = vars(value)


def _wrapped_by(value: object) -> list[object]:
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    return [inspect.getattr_static(value, "__wrapped__", None)]


def _package_of(function: Any) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _is_helper(function: FunctionType, callers_package: str | None) -> bool:
    """Every launch checks what was read, so the insides of other installed packages are taken to be constant."""
    file = function.__code__.co_filename
    package = _package_of(function)
    if "/site-packages/" in file or "/dist-packages/" in file:
        return package != "tegula" and callers_package in (None, package)
    return package != "tegula" and not file.startswith(_STANDARD_LIBRARY)


def _steps_of(code: CodeType) -> list[dis.Instruction]:
    inner = (step for constant in code.co_consts if isinstance(constant, CodeType) for step in _steps_of(constant))
    return [step for step in (*dis.get_instructions(code), *inner) if step.opname != "EXTENDED_ARG"]


@functools.cache
def _paths_read(code: CodeType) -> frozenset[tuple[str, ...]]:
    paths: list[list[str]] = []
    goes_on = False
    for step in _steps_of(code):
        starts = step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in code.co_freevars)
        goes_on = starts or (goes_on and step.opname in _ATTRIBUTE_LOADS)
        if starts:
            paths.append([])
        if goes_on:
            paths[-1].append(step.argval)
    return frozenset(map(tuple, paths))


@functools.cache
def _names_assigned(code: CodeType) -> frozenset[str]:
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return frozenset(step.argval for step in _steps_of(code) if step.opname in stores)
