"""Memory of a program's own, which it stores to and loads again, through either of two arguments."""

from .case import Alias, Array
from .conversions import convert, fit
from .dtypes import i32, i64
from .writer import UNKNOWN, along, grouped


def _is_raw(dtype):
    """These types share their bytes."""
    return not dtype.is_float and dtype.bits > 8


def _offsets(w, axes):
    """Terms that give no two elements one address, and their largest sum."""
    terms, step, order = [], 1, list(reversed(range(len(axes))))
    if w.chance(0.35):
        step, order = w.pick(1, 1, 2), w.choices.shuffled(order)
    for place in order:
        extent = axes[place].extent
        index = f"tl.arange(0, {extent})"
        if w.oddly(0.2):
            halves = f"tl.arange(0, {extent // 2}), tl.arange({extent // 2}, {extent})"
            woven = [f"tl.interleave({halves})"] * (extent % 2 == 0)
            index = w.pick(f"{extent - 1} - {index}", f"({index} + 3) % {extent}", *woven)
        terms.append(f"{grouped(along(index, [place], len(axes)))} * {step}")
        step *= extent
    shifts = (0, 0, 0, step, 16) if w.is_tidy else (0, 0, step, step // 2, 1, 3)
    terms.append(str(reach := w.pick(*shifts)))
    for loop in w.loops:
        stride, counter = w.pick(step, step, step, *shifts), loop.axis.counter
        terms.append(f"{f'({counter.count - 1} - {counter.name})' if w.chance(0.1) else counter.name} * {stride}")
        reach += stride * counter.count
    return terms, reach + step


def pointers(w, axes, dtype):
    with w.choices.part():
        stored = i64 if _is_raw(dtype) else dtype
        if stored not in w.scratch:
            fill = "any" if stored is i64 else (-2 if dtype.is_signed else 0, 2)
            first = w.argument("own", Array(stored.name, 0, fill))
            w.scratch[stored] = first, w.argument("same", Alias(first)), w.argument("area", 0)
        first, second, area = w.scratch[stored]
        base, programs = w.pick(first, first, second), 1
        for coordinate in w.coordinates:
            base += f" + {coordinate.name} * {programs} * {area}"
            programs *= coordinate.count
        terms, reach = _offsets(w, axes)
        w.arguments[area] = max(w.arguments[area], (reach + 15) // 16 * 16)
        w.arguments[first].size = w.arguments[area] * programs
        return " + ".join([base if stored is dtype else f"({base}).to(tl.pointer_type({dtype}))", *terms])


def keep_order(w):
    """Triton keeps a program's accesses in order only across a barrier."""
    if w.is_portable:
        w.write("tl.debug_barrier()")


def load(w, axes, dtype, where=None):
    return w.define(f"tl.load({where or pointers(w, axes, dtype)})", dtype, axes, UNKNOWN if _is_raw(dtype) else 2)


def store(w, value, dtype, where=None):
    value = convert(w, value, dtype) if _is_raw(dtype) else fit(w, value, dtype, 2)
    axes = value.axes
    masks = [f", {along(f'{axis.index} < {axis.size}', [at], len(axes))}" for at, axis in enumerate(axes) if axis.size]
    keep_order(w)
    w.write(f"tl.store({where or pointers(w, axes, dtype)}, {value}{w.pick('', *masks)})")
    keep_order(w)


def update(w, axes, tile):
    """Loads a tile, computes with it, and stores the result in its place or near it."""
    where = w.let(pointers(w, axes, w.dtype), "p")
    w.unused.append(load(w, axes, w.dtype, where))
    store(w, tile(axes), w.dtype, None if w.chance(0.3) else where)


def exchange(w, axes, tile):
    """An atomic whose result is used."""
    if not w.reads_its_stores:
        return None
    kind, value = w.pick("add", "xchg", "max", "xor", "cas"), convert(w, tile(axes), i32)
    operands = f"{value} & 1, {value}" if kind == "cas" else value
    keep_order(w)
    old = w.define(f"tl.atomic_{kind}({pointers(w, axes, i32)}, {operands})", i32, axes, UNKNOWN)
    keep_order(w)
    return old
