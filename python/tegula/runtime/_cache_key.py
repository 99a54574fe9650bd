"""A key for a jit function that is the same in every process, and changes with its source and with what it names."""

import enum
import re
import unicodedata
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tegula import _native
from tegula.errors import CompilationError
from tegula.runtime._mentions import codes_in
from tegula.runtime._observations import NEVER, Observation, Place, is_plain, is_tensor, observe, observe_array
from tegula.runtime._reach import Reach, package_of

_MOST_ELEMENTS = 1 << 16


class Grounds(list[Observation]):
    """A key is right while these hold. They mean nothing to another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ()


def key_of(function: Any) -> tuple[str, Grounds]:
    """Follows the jit functions that it names, the Python that they call, and the values that all those can read."""
    reach = Reach()
    reach.jit_functions.append(function)
    sources: list[Observation] = []
    for current in reach.jit_functions:
        _read_source(current, reach)
        sources.append(observe(Place.ATTRIBUTE, current, "src"))
        reach.finish()
    # A variable that is counted up is a log of calls, which would change the key at each compilation.
    grounds = Grounds(
        sources + reach.observations + [found for found in reach.counters if found.place is Place.ATTRIBUTE]
    )
    grounds += [found for array in reach.arrays for found in observe_array(array)]
    lines = [_describe_observation(found) for found in grounds]
    lines += [_describe(helper.__code__) for helper in reach.functions]
    if any(is_tensor(array) and _has_values_in_key(array) for array in reach.arrays):
        grounds.append(NEVER)
    return _native.sha256("\n".join(lines)), grounds


def _read_source(function: Any, reach: Reach) -> None:
    """Names come from the text, which may have been replaced; the code tells which of the old ones are not local."""
    names = _names_in(function.fn.__code__)
    original: set[str] = set()
    with suppress(CompilationError):
        original.update(_words_in("".join(function._definition[0])))
    text = unicodedata.normalize("NFKC", function.src)
    reach.packages.add(package_of(function))
    for dotted in dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d][\w.]*", text)):
        path = dotted.split(".")
        if path[0] in names or path[0] not in original:
            reach.read_path(function.fn, path)
    reach.name(re.findall(r"\.\s*(\w+)", text))
    reach.is_reflective |= not names.isdisjoint(("getattr", "hasattr"))
    for word in re.findall(r"""["'](\w+)["']""", text):
        reach.meet(word)
    for name in ("__defaults__", "__kwdefaults__"):
        if getattr(function.fn, name):
            reach.observations.append(found := observe(Place.ATTRIBUTE, function.fn, name))
            reach.meet(found.value)


def _words_in(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text))


def _names_in(code: CodeType) -> set[str]:
    return {name for part in (code, *codes_in(code)) for name in part.co_names + part.co_freevars}


def _has_values_in_key(tensor: Any) -> bool:
    return bool(tensor.is_cpu and tensor.numel() <= _MOST_ELEMENTS)


def _describe_observation(found: Observation) -> str:
    if is_tensor(found.owner):
        return repr(found.owner.tolist() if _has_values_in_key(found.owner) else found.owner.shape)
    return f"{found.key}={_describe(frozenset(found.value) if isinstance(found.owner, set) else found.value)}"


def _describe(value: Any) -> str:
    """With no address in it. What a mutable object holds has observations of its own."""
    kind = type(value)
    if is_plain(value) or issubclass(kind, enum.Enum) or (_is_librarys_value(kind) and not is_tensor(value)):
        return re.sub(r" at 0x\w+", "", repr(value)) if kind is not str else repr(value)
    if issubclass(kind, (tuple, frozenset)):
        items = list(map(_describe, value))
        return f"({', '.join(items if issubclass(kind, tuple) else sorted(items))})"
    if kind is CodeType:
        return _describe((value.co_code, value.co_names, value.co_consts))
    named = value if issubclass(kind, (type, FunctionType, ModuleType)) or callable(value) else kind
    return str(getattr(named, "__name__", kind.__name__))


def _is_librarys_value(kind: type) -> bool:
    """As their element types and devices are."""
    return kind.__module__ in ("torch", "numpy.dtypes")
