"""The names that a piece of Python code mentions, from its bytecode."""

import dis
import functools
import itertools
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")


class Mentions(NamedTuple):
    paths: tuple[tuple[str, ...], ...]  # Each a variable from outside, and the attributes that are then taken in turn.
    attributes: tuple[str, ...]
    modules: tuple[str, ...]
    texts: tuple[str, ...]  # Strings that could be names.
    assigned: frozenset[str]
    counters: frozenset[str]  # Assigned as by `+=`.


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Those of the functions and classes inside it, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)


def _steps_of(code: CodeType) -> Iterator[dis.Instruction]:
    steps = (step for part in (code, *codes_in(code)) for step in dis.get_instructions(part))
    return (step for step in steps if step.opname not in ("EXTENDED_ARG", "SWAP", "ROT_TWO"))


def _paths_in(steps: list[dis.Instruction], free: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for index, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in free):
            loads = itertools.takewhile(lambda later: later.opname in _ATTRIBUTE_LOADS, steps[index + 1 :])
            yield step.argval, *(load.argval for load in loads)


@functools.lru_cache(maxsize=4096)
def mentions_of(code: CodeType) -> Mentions:
    steps = list(_steps_of(code))

    def operands(*opnames: str, among: Iterable[dis.Instruction] = steps) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(step.argval for step in among if step.opname in opnames))

    def updates(step: dis.Instruction) -> bool:
        return step.opname.startswith("INPLACE_") or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))

    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    after_updates = (step for before, step in itertools.pairwise(steps) if updates(before))
    return Mentions(
        paths=tuple(dict.fromkeys(_paths_in(steps, code.co_freevars))),
        attributes=operands(*_ATTRIBUTE_LOADS, "IMPORT_FROM"),
        modules=operands("IMPORT_NAME"),
        texts=tuple(text for text in operands("LOAD_CONST") if isinstance(text, str) and text.isidentifier()),
        assigned=frozenset(operands(*stores)),
        counters=frozenset(operands(*stores, among=after_updates)),
    )
