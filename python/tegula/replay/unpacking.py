"""Rebuilds what `packing` has pickled, out of one compiler's parts."""

import collections
import enum
import importlib
import io
import linecache
import pickle
import types
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from tegula.compat.names import real_name


def unpack(packed: bytes, compiler: ModuleType, array: Callable[[int], object]) -> Any:
    """`compiler` is `tegula` or `triton`, and `array` gives an array by its number."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, identity: int | list[tuple[str, str]]) -> object:
            return array(identity) if isinstance(identity, int) else _find(compiler, identity)

    return Unpacker(io.BytesIO(packed)).load()


def _find(compiler: ModuleType, homes: list[tuple[str, str]]) -> object:
    for module_name, name in homes:
        with suppress(ImportError, AttributeError):
            module = importlib.import_module(real_name(module_name) if compiler.__name__ == "tegula" else module_name)
            return getattr(module, name) if name else module
    raise AttributeError(f"there is no {'.'.join(filter(None, homes[0]))}")


def code_of(text: str, file_name: str) -> CodeType:
    """Of the function that the text defines. Lambdas among its defaults come before it."""
    constants = compile(text, file_name, "exec", dont_inherit=True).co_consts
    return [constant for constant in constants if isinstance(constant, CodeType)][-1]


def jit_function(
    compiler: ModuleType,
    decorator: str,
    settings: dict[str, Any],
    text: str,
    file_name: str,
    line_number: int,
    defaults: tuple[Any, ...] | None,
    keyword_defaults: dict[str, Any] | None,
    annotations: dict[str, str],
) -> Any:
    # Compilers read the text from a file. The real one may be gone, or have changed.
    text = "\n" * (line_number - 1) + text
    file_name = f"{file_name}.{zlib.crc32(text.encode()):08x}.py"
    linecache.cache[file_name] = len(text), None, io.StringIO(text).readlines(), file_name
    # Triton's interpreter wants to find the language among each function's globals.
    scope = {"__name__": "recorded", "_language": compiler.language}
    function = FunctionType(code_of(text, file_name), scope, argdefs=defaults)
    function.__kwdefaults__ = keyword_defaults
    function.__annotations__ = {name: spelling for name, spelling in annotations.items() if spelling}
    return getattr(compiler, decorator)(function, **settings)


def set_scope(function: Any, scope: Mapping[str, object]) -> None:
    function.fn.__globals__.update(scope)


def empty_function(code: CodeType) -> FunctionType:
    return FunctionType(code, {"__name__": "recorded"}, closure=tuple(CellType() for _ in code.co_freevars))


def fill_function(function: Any, state: tuple[dict[str, object], dict[int, object], dict[str, object]]) -> None:
    scope, cells, attributes = state
    function.__globals__.update(scope)
    for index, value in cells.items():
        function.__closure__[index].cell_contents = value
    set_attributes(function, attributes)


def uncached(function: FunctionType) -> FunctionType:
    return function


def set_attributes(owner: object, attributes: Mapping[str, object]) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def empty_module(name: str) -> ModuleType:
    return ModuleType(name)


def empty_class(name: str, bases: tuple[type, ...]) -> type:
    return types.new_class(name, tuple(base for base in bases if base.__module__ != "typing"))


def named_tuple(name: str, fields: Sequence[str], defaults: Sequence[object]) -> type:
    return collections.namedtuple(name, fields, defaults=defaults)


def enumeration(name: str, bases: tuple[type, ...], values: Mapping[str, object]) -> type[enum.Enum]:
    def add_members(namespace: dict[str, Any]) -> None:
        for member, value in values.items():
            namespace[member] = value

    return types.new_class(name, bases, exec_body=add_members)


def aggregate(core: Any, name: str, fields: dict[str, object], members: dict[str, object]) -> Any:
    return core._aggregate(type(name, (), {"__annotations__": fields, **members}))


def add_methods(cls: type, members: Mapping[str, object]) -> None:
    """To an aggregate. Triton keys its cache by a list of them."""
    set_attributes(cls, members)
    getattr(cls, "hash_attrs", []).extend(member for member in members.values() if hasattr(member, "src"))


def ragged_descriptor(
    compiler: ModuleType, base: Any, shape: list[int], strides: list[int], block_shape: list[int], axis: int
) -> Any:
    create = importlib.import_module(f"{compiler.__name__}.tools.ragged_tma").create_ragged_descriptor
    descriptor = create(base.new_empty_strided(shape, strides, device="meta"), block_shape, axis)
    descriptor.base = base  # Which is flat.
    return descriptor
