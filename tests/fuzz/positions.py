"""Where along one dimension an access goes: masks, wraps, gathers and formulas, each with its exact range."""

import random
from dataclasses import dataclass

import numpy as np

from .writer import grouped

USUAL_EDGES = {"mask": 12, "none": 3, "wrap": 5, "clamp": 1.5, "zero": 1.5}
ODD_EDGES = {"mask": 1, "formula": 6, "gather": 3, "shift": 2, "reverse": 1, "split": 2, "repeat": 2, "wrap": 1}
ODD_EDGES |= {"overflow": 1.5, "woven": 1}


@dataclass(frozen=True)
class Position:
    text: str
    low: int  # Of the elements that the mask lets through.
    high: int
    mask: str | None = None


NEARLY_INT32_MAX = 2147483600  # Makes an index wrap on purpose, which checked mode rightly reports.


def _quotient(x, c):
    return np.sign(x) * (abs(x) // c)


_STEPS = {
    "{x} + {c}": lambda x, c: x + c,
    "{x} - {c}": lambda x, c: x - c,
    "{c} - {x}": lambda x, c: c - x,
    "{x} * ({c} % 4)": lambda x, c: x * (c % 4),
    "{x} // {c}": _quotient,
    "{x} % {c}": lambda x, c: x - _quotient(x, c) * c,
    "{x} // {c} * {c}": lambda x, c: _quotient(x, c) * c,
    "{x} & ({c} - 1)": lambda x, c: x & (c - 1),
    "{x} & -{c}": lambda x, c: x & -c,
    "{x} | {c}": lambda x, c: x | c,
    "{x} ^ {c}": lambda x, c: x ^ c,
    "{x} >> ({c} % 3)": lambda x, c: x >> c % 3,
    "{x} << ({c} % 2)": lambda x, c: x << c % 2,
    "tl.minimum({x}, {c})": np.minimum,
    "tl.maximum({x}, {c})": np.maximum,
    "tl.abs({x} - {c})": lambda x, c: abs(x - c),
    "tl.where({x} < {c}, {x} + {c}, {x} - {c})": lambda x, c: np.where(x < c, x + c, x - c),
    "({x} + 100 + {c}).to(tl.int8).to(tl.int32)": lambda x, c: (x + 100 + c).astype(np.int8).astype(int),
    "({x} - {c}).to(tl.uint8).to(tl.int32)": lambda x, c: (x - c) & 255,
    "(({x} - 9).to(tl.uint32) % tl.cast({c}, tl.uint32)).to(tl.int32)": lambda x, c: (x - 9) % 2**32 % c,
    "({x} > {c}).to(tl.int32) * {c}": lambda x, c: (x > c) * c,
    "({x}.to(tl.int64) + {c}).to(tl.int32)": lambda x, c: x + c,
    f"({{x}} + {NEARLY_INT32_MAX} + {{c}}).to(tl.int32) // 536870912": lambda x, c: _quotient(
        (x + NEARLY_INT32_MAX + c).astype(np.int32).astype(int), 536870912
    ),
}


def formula(w, axis):
    """A few integer operations on the axis's index, and what they give for each of its values."""
    text, numbers = f"{axis.index}.to(tl.int32)", np.arange(axis.end)
    for _ in w.choices.repeat(1, 1, 2, 2, 3):
        step, c = w.pick(*_STEPS), w.pick(4, 1, 2, 3, 5, 8, 16, 17, 24, 32, 64)
        text = step.format(x=grouped(text), c=w.argument("c", c) if w.chance(0.4) else c)
        numbers = _STEPS[step](numbers, c)
    return text, numbers


def inside(w, axis):
    """One of the ways to say that an index is below the size."""
    offset = f"tl.arange(0, {axis.extent}) < {axis.size} - {axis.start}"
    usual = f"{axis.index} < {axis.size}"
    return w.pick(usual, usual, usual, offset, f"{axis.size} > {axis.index}", f"{axis.index} <= {axis.size} - 1")


def _masked(w, axis):
    if not axis.size:
        return Position(axis.index, 0, axis.end - 1)
    return Position(axis.index, 0, min(axis.end, axis.largest_size) - 1, inside(w, axis))


def _position(w, axis, edge):
    i, size, last = axis.index, axis.size, min(axis.end, axis.largest_size) - 1
    if edge == "mask":
        return _masked(w, axis)
    if edge == "formula":
        text, numbers = formula(w, axis)
        if not w.chance(0.4):
            return Position(text, int(numbers.min()), int(numbers.max()))
        test, tested = formula(w, axis) if w.chance(0.5) else (text, numbers)
        bound, is_below = int(np.median(tested)) + 1, w.chance(0.6)
        kept = numbers[(tested < bound) == is_below] if tested.max() >= bound else numbers
        mask = f"{grouped(test)} {'<' if is_below else '>='} {w.number('c', bound)}"
        return Position(text, int(kept.min()), int(kept.max()), mask)
    if edge == "gather":
        table = w.table(random.Random(axis.end).sample(range(axis.end + 3), axis.end))
        return Position(f"tl.load({table} + {i})", 0, axis.end + 2, _masked(w, axis).mask)
    if edge == "overflow":
        start = w.argument("c", 2**31 - w.pick(8, 16, 5, 64, axis.end // 2 + 1))
        shifted = f"{start} + {axis.start} + tl.arange(0, {axis.extent})"
        return Position(i, 0, axis.end - 1, f"{shifted} {w.pick('<', '>=')} {w.argument('c', w.pick(0, 2**31 - 4))}")
    if edge == "woven" and axis.extent % 2 == 0:
        half = f"{axis.start} + tl.arange(0, {axis.extent // 2})"
        halves = f"{half}, {half} + {axis.extent}"
        text = w.pick(f"tl.interleave({halves})", *[f"tl.cat({halves}, dim=0)"] * (not w.is_portable))
        return Position(text, 0, axis.end + axis.extent // 2 - 1)
    if edge == "repeat":
        divisor = w.pick(2, 4, 8, 32, 3)
        return Position(f"{i} // {divisor}", 0, (axis.end - 1) // divisor, _masked(w, axis).mask)
    if edge == "split":
        inner, gap = w.pick(8, 4, 16, 64, 6), w.pick(16, 0, 1, 8)
        divisor = w.number("d", inner)
        text = f"{i} // {divisor} * {inner + gap} + {i} % {divisor}"
        return Position(text, 0, (axis.end - 1) // inner * (inner + gap) + inner - 1, _masked(w, axis).mask)
    if edge in ("none", "woven") or not size:
        return Position(i, 0, axis.end - 1)
    if edge == "shift":
        shifted = f"{i} - {w.number('pad', w.pick(1, 3, 8, 16))}"
        return Position(shifted, 0, last, f"({shifted} >= 0) & ({shifted} < {size})")
    if edge == "reverse":
        return Position(f"{size} - 1 - {i}", 0, axis.largest_size - 1, inside(w, axis))
    forms = {
        "wrap": f"{i} % {size}",
        "clamp": f"tl.minimum({i}, {size} - 1)",
        "zero": f"tl.where({i} < {size}, {i}, 0)",
    }
    return Position(forms[edge], 0, last)


def position_to_read(w, axis):
    with w.choices.part():
        edge = w.weighted(ODD_EDGES) if w.chance(w.theme.odd_positions) else axis.edge
        return _position(w, axis, edge)


def position_to_write(w, axis):
    """No two indices share one."""
    with w.choices.part():
        edge = "none" if w.chance(0.12) else "mask"
        if w.chance(w.theme.odd_positions):
            edge = w.pick("gather", "split", "shift", *["reverse"] * (axis.size in w.arguments))
        return _position(w, axis, edge)
