"""Brings a value to a type or below a size, by steps that every target must round alike."""

from .dtypes import f16, f32, i1, i32
from .writer import UNKNOWN


def computable(w, value):
    """8-bit floats are only moved, converted and multiplied by `dot`."""
    return convert(w, value, w.pick(f32, f16)) if value.dtype.is_float8 else value


def _small(w, value, most):
    value, most = computable(w, value), int(min(most, 6))
    if value.dtype is i1:
        return w.define(f"{value}.to(tl.int32)", i32, value.axes, 1)
    if not value.dtype.is_float:
        return w.define(f"{value} % {most + 1}", value.dtype, value.axes, most)
    if value.bound == UNKNOWN:
        return w.define(f"({value} > 0.25).to(tl.int32) - ({value} < -1).to(tl.int32)", i32, value.axes, 1)
    return w.define(f"{value}.to(tl.int32) % {most + 1}", i32, value.axes, most)


def convert(w, value, dtype):
    """Integers wrap and floats round. A float that may not fit an integer is made small first."""
    if value.dtype is dtype:
        return value
    if dtype.is_float8 and (not value.dtype.is_float or value.dtype.bits in (8, 64)):
        value = convert(w, value, f32)
    if value.dtype.is_float8 and (not dtype.is_float or dtype.bits == 64):
        value = convert(w, value, f32)
    if dtype.is_float8 and w.is_portable and value.bound > dtype.limit:
        value = convert(w, _small(w, value, dtype.limit), f32)
    if value.dtype.is_float and not dtype.is_float and dtype is not i1:
        if value.bound == UNKNOWN:
            value = _small(w, value, 1)
        elif not dtype.is_signed or value.bound > dtype.limit:
            value = convert(w, value, i32)
    bound = 1 if i1 in (dtype, value.dtype) else value.bound
    if value.dtype.is_signed and not dtype.is_signed and dtype is not i1:
        bound = UNKNOWN
    return value if value.dtype is dtype else w.define(f"{value}.to({dtype})", dtype, value.axes, bound)


def fit(w, value, dtype, most):
    """Whole numbers of a type, no larger than `most`, which is at least 1."""
    most = min(most, w.limit(dtype))
    if not dtype.is_signed:
        value = convert(w, value, dtype)
    return convert(w, _small(w, value, most) if value.bound > most else value, dtype)
