"""What `.type` gives for values that are not tensors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tegula.language._constexpr import constexpr_type
from tegula.language._dtypes import block_type
from tegula.language._symbolic import base_value, tensor_descriptor


@dataclass(unsafe_hash=True)
class tuple_type:
    types: tuple[Any, ...]
    fields: tuple[str, ...]

    def __init__(self, types: Iterable[Any], fields: Iterable[str] | None = None) -> None:
        self.types = tuple(types)
        self.fields = tuple(fields or ())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.types)

    def __getitem__(self, index: int) -> Any:
        return self.types[index]


@dataclass(frozen=True)
class tensor_descriptor_type:
    block_type: block_type
    shape_type: tuple_type
    strides_type: tuple_type


def type_of(value: Any) -> Any:
    if isinstance(value, tensor_descriptor):
        return tensor_descriptor_type(value.block_type, type_of(value.shape), type_of(value.strides))
    if isinstance(value, base_value):
        return value.type
    if isinstance(value, tuple | list):
        types = [type_of(item) for item in value]
        if not all(isinstance(item, constexpr_type) for item in types):
            return tuple_type(types, getattr(value, "_fields", None))
    return constexpr_type(value)
