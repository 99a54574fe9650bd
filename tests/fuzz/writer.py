"""The state of a kernel that is being written: its lines, arguments, and what is in scope."""

import math
import re
from contextlib import contextmanager
from dataclasses import dataclass, field

from .case import Array
from .dtypes import DType, f32, i32

UNKNOWN = math.inf


@dataclass(frozen=True)
class Counter:
    """A scalar from 0 to `count` - 1: a coordinate of the program, or the number of a loop's iteration."""

    name: str
    count: int


@dataclass(frozen=True)
class Axis:
    """An axis of a tile, and where it lies along a dimension of the problem."""

    extent: int
    index: str  # `start + tl.arange(0, extent)`
    start: str = "0"
    counter: Counter | None = None  # `start` is this times the extent.
    size: str | None = None  # Of the dimension; at least 1.
    largest_size: int = 0
    edge: str = "none"  # How loads usually stay inside it.

    @property
    def end(self):
        return self.extent * (self.counter.count if self.counter else 1)


def plain_axis(extent):
    return Axis(extent, f"tl.arange(0, {extent})")


def shape_of(axes):
    return tuple(axis.extent for axis in axes)


def elements(axes):
    return math.prod(shape_of(axes))


def along(text, places, rank):
    """Gives a tile unit axes, so that its own come at `places`."""
    if len(places) in (0, rank):
        return text
    return f"{grouped(text)}[{', '.join(':' if place in places else 'None' for place in range(rank))}]"


def grouped(text):
    """In brackets, unless it is a name, a call or a subscript."""
    outer = text
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", outer)) != outer:
        outer = shorter
    return f"({text})" if " " in outer or outer.startswith(("-", "~")) else text


@dataclass(frozen=True)
class Value:
    """If `bound` is finite, the elements are whole numbers no larger in size. Only then are sums of floats exact."""

    name: str
    dtype: DType
    axes: tuple
    bound: float

    def __str__(self):
        return self.name


@dataclass
class Loop:
    axis: Axis
    goes_up_from_zero: bool
    before: list = field(default_factory=list)  # Lines that come ahead of it,
    after: list = field(default_factory=list)  # and at the end of its body.


class Writer:
    def __init__(self, choices, theme):
        self.choices, self.theme = choices, theme
        self.pick, self.chance, self.weighted = choices.pick, choices.chance, choices.weighted
        self.is_portable = not self.chance(0.55)
        self.is_tidy = not self.chance(theme.untidiness)  # Whether strides and starts are as fast paths want them.
        self.is_even = self.is_tidy and self.chance(0.4)  # Whether all programs do the same, as persistent ones must.
        self.reads_its_stores = self.unevenly(theme.own_stores)
        self.dtype = self.pick(*theme.dtypes)  # Of most arrays, and of the operands of dots.
        self.arguments = {}
        self.helpers = {}
        self.lines = []  # Strings, and lists of them that may still grow.
        self.indent = "    "
        self.values = []
        self.unused = []  # Values that the next tile of their shape should take in.
        self.axes = []
        self.coordinates = []
        self.loops = []
        self.scratch = {}
        self._names = 0

    def oddly(self, probability):
        return self.chance(0 if self.is_tidy else probability)

    def unevenly(self, probability):
        return self.chance(0 if self.is_even else probability)

    def limit(self, dtype):
        """Tensor cores sum 8-bit floats with few bits, and any sum of float32 may end up in one."""
        return 2**12 if dtype is f32 and self.dtype.is_float8 else dtype.limit

    def name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def write(self, line):
        self.lines.append(self.indent + line)

    def let(self, text, stem="v"):
        self.write(f"{(name := self.name(stem))} = {text}")
        return name

    def define(self, text, dtype, axes, bound):
        self.values.append(Value(self.let(text), dtype, tuple(axes), bound if bound <= self.limit(dtype) else UNKNOWN))
        return self.values[-1]

    def argument(self, stem, value):
        self.arguments[name := self.name(stem)] = value
        return name

    def number(self, stem, value):
        """Passed at run time, or now and then written out."""
        return grouped(str(value)) if self.chance(0.2) else self.argument(stem, value)

    def table(self, numbers, dtype=i32):
        return self.argument("table", Array(dtype.name, len(numbers), list(numbers)))

    def helper(self, name, parameters, result):
        self.helpers[name] = f"@jit\ndef {name}({parameters}):\n    return {result}\n\n"
        return name

    @property
    def counters(self):
        return self.coordinates + [loop.axis.counter for loop in self.loops]

    @contextmanager
    def block(self, header):
        self.write(header)
        outer = self.indent, list(self.values), list(self.axes), self.unused
        self.indent, self.unused = self.indent + "    ", []
        yield
        self.indent, self.values, self.axes, self.unused = outer

    def source(self):
        lines = [line for entry in self.lines for line in ([entry] if isinstance(entry, str) else entry)]
        return "".join(self.helpers.values()) + f"@jit\ndef kernel({', '.join(self.arguments)}):\n" + "\n".join(lines)
