"""A function's source text, and a key that changes with it and with what it uses."""

import inspect
import linecache
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tegula import _native
from tegula.errors import CompilationError


def lines_of_file(fn: Callable[..., Any]) -> list[str]:
    """The file as it is now. Cheap, so decorators call it: by the first launch the file may be edited or gone."""
    fn = inspect.unwrap(fn)
    linecache.checkcache(fn.__code__.co_filename)
    return linecache.getlines(fn.__code__.co_filename, fn.__globals__)


def find_definition(fn: Callable[..., Any], lines: list[str]) -> tuple[list[str], int]:
    """The function's lines from its first decorator on, and how many of them come before the `def`."""
    code = inspect.unwrap(fn).__code__
    block = inspect.getblock(lines[code.co_firstlineno - 1 :]) if lines else []
    start = next((index for index, line in enumerate(block) if re.match(r"\s*def\s+\w+\s*[(\[]", line)), None)
    if start is None:
        raise CompilationError(
            f"cannot find the source of {code.co_name} in {code.co_filename}; define kernels with `def` in a file"
        )
    return list(block), start


def dedent(lines: list[str]) -> str:
    """By the first line's indentation, whatever a comment or a string further down has."""
    indentation = lines[0].removesuffix(lines[0].lstrip())
    return "".join(line.removeprefix(indentation) for line in lines)


def key_of(function: Any) -> str:
    """A hash of a jit function's source, of the jit functions that it names, and of the constants that they read."""
    from tegula.language import constexpr, dtype
    from tegula.runtime.jit import JITCallable

    parts: list[str] = []
    reached = [function]
    for current in reached:
        parts.append(current.src)
        scope = current.get_capture_scope()
        for dotted in dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_][\w.]*", current.src)):
            first, *rest = dotted.split(".")
            value = scope.get(first)
            for name in rest:
                value = vars(value).get(name) if isinstance(value, ModuleType) else value
            if isinstance(value, constexpr) and isinstance(value.value, JITCallable):
                value = value.value
            if isinstance(value, JITCallable) and value not in reached:
                reached.append(value)
            elif isinstance(value, constexpr | dtype | int | float | str):
                parts.append(f"{dotted}={value!r}")
    return _native.sha256("\n".join(parts))
