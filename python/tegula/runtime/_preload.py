"""A variant as text, from which another process can compile it before its first launch."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tegula import language
from tegula.compiler.options import Options
from tegula.compiler.source import ASTSource
from tegula.errors import ArgumentError


def _encode(value: Any) -> Any:
    if isinstance(value, language.constexpr):
        return _encode(value.value)
    if isinstance(value, language.dtype) and not value.is_ptr() and not value.is_block():
        return {"dtype": value.name}
    if type(value) in (tuple, list):
        items = [_encode(item) for item in value]
        return {"tuple": items} if type(value) is tuple else items
    return value if value is None or isinstance(value, int | float | str) else {"opaque": repr(value)}


def _decode(tagged: dict[str, Any]) -> Any:
    if "opaque" in tagged:
        raise ArgumentError(f"a variant that depends on {tagged['opaque']} cannot be preloaded")
    return language.dtype(tagged["dtype"]) if "dtype" in tagged else tuple(tagged["tuple"])


def name_of(function: Any) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def serialize_specialization_data(
    name: str,
    signature: Mapping[str, Any],
    constants: Mapping[Any, Any],
    attrs: Mapping[Any, Any],
    options: object,
    key: object = None,
    target: object = None,
    *,
    finer: Sequence[int] | None = None,
) -> str:
    """The text leaves out Triton's key and target, since it serves on any device."""
    tables: list[Any] = [signature, constants, attrs, vars(options)]
    return json.dumps([name, finer, *(_encode(list(table.items())) for table in tables)])


def read_variant(function: Any, text: str) -> tuple[ASTSource, Options, list[int] | None]:
    name, finer, *tables = json.loads(text, object_hook=_decode)
    if name != name_of(function):
        raise ArgumentError(f"{name_of(function)} cannot preload a variant of {name}")
    signature, constants, attrs, options = map(dict, tables)
    return ASTSource(function, signature, constants, attrs), Options(options), finer
