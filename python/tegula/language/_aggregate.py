"""Classes whose instances can live in kernels."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any, TypeVar

from tegula.language._constexpr import constexpr
from tegula.language._symbolic import base_value, builtin

_Class = TypeVar("_Class", bound=type)


def aggregate(cls: _Class) -> _Class:
    """Makes the annotated attributes of a class, inherited ones first, the fields of an immutable value.

    The constructor runs as Python at compile time; without one, it takes the fields in order. Methods use `@jit`.
    """
    fields = list(dict.fromkeys(name for base in reversed(cls.__mro__) for name in inspect.get_annotations(base)))
    constructor = cls.__dict__.get("__init__")
    if hasattr(constructor, "run"):
        raise TypeError(f"{cls.__name__}.__init__ runs at compile time, so it cannot be a jit function")
    members: dict[str, Any] = {"__aggregate_fields__": tuple(fields), "__triton_aggregate__": True}
    if constructor is None:
        members["__init__"] = _field_constructor(cls, fields)
    for name, member in members.items():
        setattr(cls, name, member)
    return cls


def _field_constructor(cls: type, fields: list[str]) -> Any:
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = inspect.Signature([inspect.Parameter(name, kind, default=getattr(cls, name, empty)) for name in fields])

    def __init__(self: object, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        vars(self).update(bound.arguments)

    return __init__


def rebuild_aggregate(cls: Any, values: Iterable[Any]) -> Any:
    """An instance with these fields, made without running its constructor."""
    instance = object.__new__(cls)
    for name, value in zip(cls.__aggregate_fields__, values, strict=True):
        plain = isinstance(value, (base_value, tuple)) or hasattr(value, "__aggregate_fields__")
        vars(instance)[name] = value if plain else constexpr(value)
    return instance


@builtin
def aggregate_replace(instance: Any, **changes: Any) -> Any:
    """A copy of an aggregate with some fields changed."""
    fields = instance.__aggregate_fields__
    if unknown := changes.keys() - fields:
        raise TypeError(f"{type(instance).__name__} has no field {min(unknown)!r}")
    return rebuild_aggregate(type(instance), (changes.get(name, getattr(instance, name)) for name in fields))
