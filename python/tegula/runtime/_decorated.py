"""What `@jit` and `@constexpr_function` keep of a function. Arguments, constants and keys need no more of it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tegula.errors import ArgumentError
from tegula.runtime import _source


class Decorated:
    """A Python function that the compiler reads or calls. Making one is cheap: the source is parsed on first use."""

    _is_compiled = False  # Whether the compiler reads its source, and does not call it.

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not hasattr(fn, "__code__"):
            raise ArgumentError(f"expected a Python function, not {type(fn).__name__}")
        self.fn = fn
        self.__name__ = fn.__name__
        self.__qualname__ = fn.__qualname__
        self.__module__ = fn.__module__
        self.__doc__ = fn.__doc__
        self.__globals__ = fn.__globals__
        self._first_file_name = inspect.unwrap(fn).__code__.co_filename
        self._file_lines = _source.lines_of_file(fn)

    @property
    def file_name(self) -> str:
        """Libraries that make a kernel from a template give its code the template's file afterwards."""
        return str(inspect.unwrap(self.fn).__code__.co_filename if vars(self)["fn"] else self._first_file_name)

    @functools.cached_property
    def _definition(self) -> tuple[list[str], int]:
        return _source.find_definition(self.fn, self._file_lines)

    @functools.cached_property
    def raw_src(self) -> list[str]:
        """With the decorators. Setting it does not change what is compiled."""
        return self._definition[0]

    @functools.cached_property
    def src(self) -> str:
        """Dedented, from the `def` on."""
        lines, start = self._definition
        return _source.dedent(lines[start:])

    @functools.cached_property
    def starting_line_number(self) -> int:
        """Of the `def`."""
        return int(inspect.unwrap(self.fn).__code__.co_firstlineno) + self._definition[1]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.fn)
