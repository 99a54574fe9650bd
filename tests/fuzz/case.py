"""One launch as plain data: a kernel's source, its grid, its options, and how to make its arguments."""

import textwrap
import zlib
from dataclasses import MISSING, dataclass, field, fields

import numpy as np

from .dtypes import DTYPES


class _Brief:
    def __repr__(self):
        given = [(each, getattr(self, each.name)) for each in fields(self)]
        parts = [
            repr(value) if each.default is MISSING else f"{each.name}={value!r}"
            for each, value in given
            if value != each.default
        ]
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(repr=False)
class Array(_Brief):
    dtype: str
    size: int
    fill: object = (-2, 2)  # The range of random whole numbers; or the numbers in a list; or "any", or "any or nan".
    start: int = 0  # The element that the kernel's pointer names.
    tolerance: float = 0  # Of an element's size plus one.

    def initial_bytes(self, name):
        dtype, random = DTYPES[self.dtype], np.random.default_rng(zlib.crc32(name.encode()))
        if isinstance(self.fill, list):
            return dtype.encode(np.array(self.fill))
        if isinstance(self.fill, tuple):
            return dtype.encode(random.integers(*self.fill, self.size, endpoint=True))
        if not dtype.is_float:
            return dtype.encode(random.integers(-(2**63), 2**63, self.size) >> random.integers(0, 64, self.size))
        numbers = random.standard_normal(self.size) * 4.0 ** random.integers(-4, 6, self.size)
        special = [np.inf, -np.inf, -0.0, 0.5, *[np.nan] * (self.fill == "any or nan")]
        return dtype.encode(np.where(random.random(self.size) < 0.05, random.choice(special, self.size), numbers))


@dataclass(repr=False)
class Alias(_Brief):
    """The same pointer as an earlier argument."""

    of: str


@dataclass(repr=False)
class Addresses(_Brief):
    """An int64 array of the addresses of some elements of an earlier argument."""

    of: str
    offsets: list


@dataclass(repr=False)
class Descriptor(_Brief):
    array: Array
    shape: list
    strides: list
    block_shape: list


@dataclass
class Case:
    source: str  # Defines `kernel`; `jit` and `tl` are given.
    grid: tuple
    arguments: dict
    options: dict = field(default_factory=dict)
    one_allocation: bool = False  # If so, no guard can tell the arrays apart.
    is_portable: bool = False  # Whether Triton should accept it and agree.

    def arrays(self):
        inner = {name: getattr(value, "array", value) for name, value in self.arguments.items()}
        return {name: value for name, value in inner.items() if isinstance(value, Array)}

    def as_test(self, name):
        """Ready to paste into a test file here that imports `check` and this module's classes."""
        lines = [
            f'source = """\n{textwrap.dedent(self.source).strip()}\n"""',
            f"arguments = {self.arguments!r}",
            f"check(target, Case(source, {self.grid}, arguments, {self.options}{', True' * self.one_allocation}))",
        ]
        return f"def {name}(target):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


def difference(case, got, expected):
    """Describes the first array whose bytes mean other numbers, if there is one."""
    for name, array in case.arrays().items():
        if np.array_equal(got[name], expected[name]):
            continue
        ours, theirs = (DTYPES[array.dtype].decode(data[name]) for data in (got, expected))
        agrees = (ours == theirs) | ((ours != ours) & (theirs != theirs))
        if array.tolerance:
            agrees |= np.isclose(ours, theirs, rtol=array.tolerance, atol=array.tolerance)
        if len(wrong := np.flatnonzero(~agrees)):
            first = wrong[:6]
            return (
                f"{len(wrong)} of the {array.size} elements of {name} differ: at {(first - array.start).tolist()} it "
                f"has {ours[first].tolist()}, and the interpreter {theirs[first].tolist()}"
            )
    return None
