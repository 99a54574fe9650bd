"""The language's element types, and their bytes without PyTorch."""

import functools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class DType:
    name: str
    bits: int
    limit: int  # It holds every whole number up to this size.

    def __str__(self):
        return f"tl.{self.name}"

    @property
    def is_float(self):
        return "float" in self.name

    @property
    def is_float8(self):
        return self.is_float and self.bits == 8

    @property
    def is_signed(self):
        return not self.name.startswith("u") and self.bits > 1

    @property
    def bytes(self):
        return max(self.bits // 8, 1)

    def encode(self, numbers):
        """As bytes. A number that the type lacks becomes some other."""
        if self.is_float8:
            table = _float8_values(self.name)
            order = np.argsort(table)
            return order[np.minimum(np.searchsorted(table[order], numbers), 255)].astype(np.uint8)
        if self is bf16:
            return (numbers.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).view(np.uint8)
        with np.errstate(over="ignore"):
            return numbers.astype(bool if self is i1 else self.name).view(np.uint8)

    def decode(self, data):
        if self.is_float8:
            return _float8_values(self.name)[data]
        if self is bf16:
            return (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return data if self is i1 else data.view(self.name)


@functools.cache
def _float8_values(name):
    codes = np.arange(256)
    if name == "float8e5":
        return np.where(codes & 127 > 124, 127 << 8, codes << 8).astype(np.uint16).view(np.float16).astype(np.float32)
    exponent, fraction = codes >> 3 & 15, codes & 7
    sizes = np.where(exponent == 0, fraction * 2.0**-9, (8 + fraction) * 2.0 ** (exponent - 10))
    return np.where(codes & 127 == 127, np.nan, np.where(codes < 128, sizes, -sizes)).astype(np.float32)


i1 = DType("int1", 1, 1)
i8, i16, i32, i64 = (DType(f"int{bits}", bits, 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64))
u8, u16, u32, u64 = (DType(f"uint{bits}", bits, 2**bits - 1) for bits in (8, 16, 32, 64))
e4m3, e5m2 = DType("float8e4nv", 8, 16), DType("float8e5", 8, 8)
f16, bf16 = DType("float16", 16, 2**11), DType("bfloat16", 16, 2**8)
f32, f64 = DType("float32", 32, 2**24), DType("float64", 64, 2**30)  # Less than it could, so that int32 holds it.

DTYPES = {each.name: each for each in (f32, i32, f16, bf16, f64, i8, i16, i64, u8, u16, u32, u64, i1, e4m3, e5m2)}


def promoted(lhs, rhs):
    """The type of a sum of two tensors."""
    if lhs is rhs:
        return lhs
    if not (lhs.is_float or rhs.is_float):
        return max(lhs, rhs, key=lambda each: (each.bits, not each.is_signed))
    return next((each for each in (f64, f32, f16) if each in (lhs, rhs)), f32)
