"""`tl.constexpr`: the annotation of compile-time parameters, and a wrapper for compile-time values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

BINARY_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "@": "matmul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor",
}  # fmt: skip
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
UNARY_OPERATORS = {"-": "neg", "+": "pos", "~": "invert"}


def define_operators(cls: type, apply: Callable[[str, tuple[Any, ...]], Any]) -> None:
    """Gives a class Python's operators, each as `apply(symbol, operands)`."""

    def define(name: str, symbol: str, order: int = 1) -> None:
        setattr(cls, f"__{name}__", lambda *operands: apply(symbol, operands[::order]))

    for table in (BINARY_OPERATORS, COMPARISONS, UNARY_OPERATORS):
        for symbol, name in table.items():
            define(name, symbol)
    for symbol, name in BINARY_OPERATORS.items():
        define(f"r{name}", symbol, -1)


def apply_operator(symbol: str, operands: tuple[Any, ...]) -> Any:
    """What Python's operator gives."""
    if symbol == "not":
        return not operands[0]
    if symbol in ("in", "not in"):
        return (operands[0] in operands[1]) == (symbol == "in")
    names = UNARY_OPERATORS if len(operands) == 1 else BINARY_OPERATORS | COMPARISONS
    return getattr(operator, f"__{names[symbol]}__")(*operands)


def unwrap(value: Any) -> Any:
    """The value without any `constexpr` around it or, in a plain sequence, around its items."""
    if type(value) in (list, tuple):
        return type(value)(map(unwrap, value))
    return value.value if isinstance(value, constexpr) else value


@dataclass(unsafe_hash=True)
class constexpr_type:
    """Each constant has a type of its own."""

    value: Any

    def __post_init__(self) -> None:
        self.value = unwrap(self.value)


class constexpr:
    """A value that is known when a kernel is compiled. Outside kernels it behaves as the value does."""

    def __init__(self, value: Any) -> None:
        self.value: Any = value.value if isinstance(value, constexpr) else value

    @property
    def type(self) -> constexpr_type:
        return constexpr_type(self.value)

    def __class_getitem__(cls, _: object) -> Any:
        return cls

    def __repr__(self) -> str:
        return f"constexpr[{self.value}]"

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __getitem__(self, index: Any) -> Any:
        return self.value[unwrap(index)]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)

    def logical_and(self, other: Any) -> constexpr:
        return constexpr(self.value and unwrap(other))

    def logical_or(self, other: Any) -> constexpr:
        return constexpr(self.value or unwrap(other))


def _apply_to_constants(symbol: str, operands: tuple[Any, ...]) -> Any:
    result = apply_operator(symbol, unwrap(operands))
    return result if hasattr(type(result), "_handle") else constexpr(result)


define_operators(constexpr, _apply_to_constants)
