"""What the native front end looks up in Python when it meets a foreign object."""

from __future__ import annotations

import builtins
import dis
import functools
import inspect
import numbers
import os
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from tegula.language._aggregate import rebuild_aggregate
from tegula.language._constexpr import apply_operator, constexpr
from tegula.language._dtypes import block_type, dtype, pointer_type
from tegula.language._symbolic import Builtin, base_value, is_builtin, marker, markers_under, tensor, tensor_descriptor
from tegula.language._value_types import type_of

__all__ = [
    "Builtin",
    "apply_operator",
    "base_value",
    "block_type",
    "constexpr",
    "dtype",
    "pointer_type",
    "rebuild_aggregate",
    "tensor",
    "tensor_descriptor",
    "type_of",
]

# Real Python objects that the evaluator has its own version of.
_IMPLEMENTED: dict[str, Any] = {
    "constexpr": constexpr,
    "pointer_type": pointer_type,
    "tuple": tuple,
    **{f"python.{name}": getattr(builtins, name) for name in markers_under("python.")},
}
BUILTIN_NAMES = {id(implemented): name for name, implemented in _IMPLEMENTED.items()}

_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")


def builtin_named(name: str) -> Any:
    return _IMPLEMENTED.get(name) or marker(name)


def plain_number(value: object) -> bool | int | float | None:
    """A number of another library, such as NumPy, as Python's own."""
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return bool(value) if type(value).__module__ == "numpy" and type(value).__name__.startswith("bool") else None


def scope_of(jit_function: Any, name: str) -> object:
    """The closure's cell that holds a name, else the function's globals."""
    function = jit_function.fn
    free = function.__code__.co_freevars
    return function.__closure__[free.index(name)] if name in free else jit_function.__globals__


def globals_of(function: object) -> Iterator[tuple[object, str]]:
    """The scope and name of each variable and module attribute that a constexpr function may read, in its callees too.

    Those that any of them assigns are left out: a counter would make every kernel stale at every compilation.
    """
    from tegula.runtime.jit import ConstexprFunction

    first = getattr(function, "__func__", function)
    reached = [first.fn] if isinstance(first, ConstexprFunction) else []
    reads: list[tuple[object, str]] = []
    for current in reached:
        for path in _paths_read(current.__code__):
            for scope, name, value in _variables_along(current, path):
                reads.append((scope, name))
                callee = value.fn if isinstance(value, ConstexprFunction) else value
                if (callee is not value or _is_helper_of(current, callee)) and callee not in reached:
                    reached.append(callee)
    assigned = {name for each in reached for name in _names_assigned(each.__code__)}
    return (read for read in reads if read[1] not in assigned)


def _variables_along(function: Any, path: tuple[str, ...]) -> Iterator[tuple[object, str, Any]]:
    """The scope, name and value of `a`, `a.b` and so on, for as long as those are modules."""
    free = function.__code__.co_freevars
    scope = function.__closure__[free.index(path[0])] if path[0] in free else function.__globals__
    for name in path:
        try:
            value = scope.cell_contents if isinstance(scope, CellType) else scope[name]
        except (KeyError, ValueError):
            return
        yield scope, name, value
        if not isinstance(value, ModuleType):
            return
        scope = vars(value)


def _is_helper_of(caller: Any, value: object) -> bool:
    """Every launch checks what was read, so the insides of other installed packages are taken to be constant."""
    if not isinstance(value, FunctionType):
        return False
    package, callers = (str(each.__module__).partition(".")[0] for each in (value, caller))
    file = value.__code__.co_filename
    is_installed = file.startswith(_STANDARD_LIBRARY) or "/site-packages/" in file or "/dist-packages/" in file
    return package != "tegula" and (package == callers or not is_installed)


def _steps_of(code: CodeType) -> list[dis.Instruction]:
    inner = (step for constant in code.co_consts if isinstance(constant, CodeType) for step in _steps_of(constant))
    return [step for step in (*dis.get_instructions(code), *inner) if step.opname != "EXTENDED_ARG"]


@functools.cache
def _paths_read(code: CodeType) -> frozenset[tuple[str, ...]]:
    paths: list[list[str]] = []
    goes_on = False
    for step in _steps_of(code):
        starts = step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in code.co_freevars)
        goes_on = starts or (goes_on and step.opname in ("LOAD_ATTR", "LOAD_METHOD"))
        if starts:
            paths.append([])
        if goes_on:
            paths[-1].append(step.argval)
    return frozenset(map(tuple, paths))


@functools.cache
def _names_assigned(code: CodeType) -> frozenset[str]:
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return frozenset(step.argval for step in _steps_of(code) if step.opname in stores)


def default_of(jit_function: Any, name: str) -> Any:
    return inspect.signature(jit_function.fn).parameters[name].default


def takes_symbolic_values(function: object) -> bool:
    owner = getattr(function, "__self__", function)
    return is_builtin(function) or hasattr(owner, "__aggregate_fields__") or function is isinstance


class _Semantic:
    """Stands in for the context that Triton passes to builtins. They can pass it on, but it has no IR builder."""

    to_tensor = marker("to_tensor")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"_semantic.{name} is internal to Triton's compiler; call the functions of tl instead")


def _is_instance(value: Any, types: Any) -> bool:
    return isinstance(value, types) or (isinstance(value, constexpr) and isinstance(value.value, types))


def call_foreign(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if function is isinstance:
        return _is_instance(*args)
    if takes_symbolic_values(function):
        parameters = inspect.signature(function).parameters
        kwargs |= {name: _Semantic() for name in ("_semantic", "_generator") if name in parameters}
    return function(*args, **kwargs)
