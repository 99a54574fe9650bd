"""Pickles a kernel as a function is pickled: by its name in its module."""

import copy
import functools
import importlib
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any, SupportsIndex


def _layers(kernel: Any) -> Iterator[Any]:
    """From the outermost decorator's object to the Python function."""
    while kernel is not None:
        yield kernel
        kernel = getattr(kernel, "fn", None)


def _named(module: object, qualified_name: str) -> Any:
    return functools.reduce(lambda owner, name: getattr(owner, name, None), qualified_name.split("."), module)


def find_kernel(module: str, qualified_name: str, depth: int, cache_key: str) -> Any:
    """The key is there because PyTorch hashes pickles, and an edited kernel must not get the old one's graph."""
    layers = list(_layers(_named(importlib.import_module(module), qualified_name)))
    if depth >= len(layers):
        raise AttributeError(f"module {module} has no kernel {qualified_name}")
    return layers[depth]


class PickledByName:
    """A jit function, or what decorates one. Any that its module does not hold is pickled by its attributes."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        *decorated, function = _layers(self)
        if isinstance(function, FunctionType):
            place = function.__module__, function.__qualname__
            for depth, layer in enumerate(_layers(_named(sys.modules.get(place[0]), place[1]))):
                if layer is self:
                    return find_kernel, (*place, depth, getattr(decorated[-1], "cache_key", ""))
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    # Left to themselves, copies would go by name too.

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(self.__getstate__(), memo))
        return twin
