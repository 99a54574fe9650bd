"""Loops whose bounds and steps reach the ends of their types. Python's own `range` says what they must do."""

import itertools

from .case import Array, Case
from .dtypes import i8, i16, i32, i64, u8, u32, u64

_MOST_TRIPS = 6


def _ends(dtype):
    return -dtype.limit - 1 if dtype.is_signed else 0, dtype.limit


def _bound(c, dtype):
    least, most = _ends(dtype)
    return min(max(c.pick(0, most, least, most // 2, least // 2) + c.pick(0, -1, 1, -3, 2, -7, 5), least), most)


def _step(c, dtype, distance):
    least, most = _ends(dtype)
    size = c.pick(abs(distance) // c.pick(2, 1, 3, 5) + c.pick(0, 1, -1), 1, 2, 3, most, most + 1, most // 2 + 1)
    goes_down = dtype.is_signed and (distance < 0) != c.chance(0.15)
    return min(max(max(size, 1) * (-1 if goes_down else 1), least), most)


def generate(c):
    lines, arguments, expected = [], {}, {}

    def written(name, number, dtype):
        # The type of a literal or an argument follows from its value.
        form = (
            c.pick("loaded", "literal", "argument")
            if dtype is i32 or (dtype is i64 and abs(number) >> 32)
            else "loaded"
        )
        if form == "literal":
            return str(number)
        arguments[name] = number if form == "argument" else Array(dtype.name, 1, [number])
        return name if form == "argument" else f"tl.load({name})"

    for k in c.repeat(1, 2, 3, 4):
        dtype = c.pick(i32, i32, i32, i64, i64, u32, u64, i16, i8, u8)
        start, stop = _bound(c, dtype), _bound(c, dtype)
        step = _step(c, dtype, stop - start)
        numbers = {"start": start, "stop": stop, "step": step}
        parts = [written(f"{name}{k}", number, dtype) for name, number in numbers.items()]
        if abs(step) <= 3 and dtype.is_signed and c.chance(0.5):
            parts[2] = str(step)
        indices = list(itertools.islice(range(start, stop, step), _MOST_TRIPS + 1))
        arguments[f"seen{k}"] = Array(dtype.name, _MOST_TRIPS + 2, (0, 0))
        expected[f"seen{k}"] = [len(indices), *indices] + [0] * (_MOST_TRIPS + 1 - len(indices))
        lines += [
            f"trips{k} = 0",
            f"for i{k} in {c.pick('range', 'tl.range')}({', '.join(parts)}):",
            f"    trips{k} += 1",
            f"    tl.store(seen{k} + trips{k}, i{k}, trips{k} <= {_MOST_TRIPS + 1})",
        ]
        if len(indices) > _MOST_TRIPS:
            lines += [f"    if trips{k} > {_MOST_TRIPS}:", "        break"]
        lines.append(f"tl.store(seen{k}, trips{k})")
    source = f"@jit\ndef kernel({', '.join(arguments)}):\n" + "\n".join("    " + line for line in lines)
    return Case(source, (1,), arguments, {"num_warps": 1}, expected=expected)
