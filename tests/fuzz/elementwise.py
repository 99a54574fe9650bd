"""Tiles that are computed element by element. Each function takes the axes that are wanted, and `tile` for operands."""

from .accesses import load
from .conversions import computable, convert, fit
from .dtypes import DTYPES, bf16, f16, f32, f64, i1, i32, i64, promoted, u32
from .positions import formula
from .writer import UNKNOWN, Value, along, shape_of


def any_dtype(w):
    return w.pick(*DTYPES.values()) if w.chance(w.theme.mixed_types) else w.pick(f32, w.dtype)


def _operands(w, axes, tile):
    """A whole tile, and one that broadcasts to it, with a function that spells that."""
    whole = computable(w, tile(axes))
    places = [place for place in range(len(axes)) if not w.chance(w.theme.broadcasts)]
    part = computable(w, tile([axes[place] for place in places]))
    return whole, part, lambda value: along(value.name, places, len(axes))


def arithmetic(w, axes, tile):
    lhs, rhs, spread = _operands(w, axes, tile)
    operator = w.pick("+", "*", "-")
    if not w.chance(0.3):
        rhs = convert(w, rhs, lhs.dtype)
    dtype = promoted(lhs.dtype, rhs.dtype)
    if dtype is i1:
        return w.define(f"{lhs} ^ {spread(rhs)}", i1, axes, 1)
    if dtype.is_float:
        most = int(w.limit(dtype) ** 0.5) if operator == "*" else w.limit(dtype) // 2
        lhs, rhs = (fit(w, each, each.dtype, most) for each in (lhs, rhs))
    bound = max(lhs.bound, 1) * max(rhs.bound, 1) if operator == "*" else lhs.bound + rhs.bound
    if not dtype.is_signed and (operator == "-" or lhs.dtype.is_signed or rhs.dtype.is_signed):
        bound = UNKNOWN
    sides = w.choices.shuffled([lhs.name, spread(rhs)])
    return w.define(f" {operator} ".join(sides), dtype, axes, bound)


def rounding(w, axes, tile):
    """One operation on any floats, which must round correctly. No product feeds a sum, so none can fuse."""
    dtype = w.pick(f32, f16, bf16, f64)
    x, y = (load(w, axes, dtype, UNKNOWN) for _ in range(2))
    forms = [f"{x} + {y}", f"{x} - {y}", f"tl.abs({x} * {y})", f"tl.floor({x}.to(tl.float32))"]
    forms += [f"tl.where(tl.abs({x}) < 30000, {x}, 0).to(tl.int32)"]
    if dtype is f32:
        forms += [f"tl.div_rn({x}, {y})", f"tl.sqrt_rn({x})", f"tl.fma({x}, {y}, {x})"]
        forms += [f"{x}.to(tl.{name}, fp_downcast_rounding='rtz')" for name in ("float16", "bfloat16")]
    return w.define(f"({w.pick(*forms)}).to({dtype})", dtype, axes, UNKNOWN)


def with_number(w, axes, tile):
    x = computable(w, tile(axes))
    x = convert(w, x, i32) if x.dtype is i1 else x
    c = w.pick(2, 0, 1, 3, 7, 16)
    if x.dtype.is_float:
        x = fit(w, x, x.dtype, w.limit(x.dtype) // 32)
        factor = w.argument("f", float(w.pick(c, -c)))
        forms = [f"{x} * {c}", f"{c} - {x}", f"{x} * {factor}", f"tl.fma({x}, {x} * 0 + {c}, {x})"]
        forms += [f"tl.{rounded}({x}.to(tl.float32) * 0.25)" for rounded in ("floor", "ceil")]
        forms += [f"{x} % {c + 2}", f"tl.clamp({x}.to(tl.float32), -1.0, {c}.0)"]
        return w.define(f"({w.pick(*forms)}).to({x.dtype})", x.dtype, axes, x.bound * (c + 1) + c + 1)
    operator = w.pick("+", "*", "-", "&", "|", "^", "//", "%", "<<", ">>")
    c = {"//": c + 1, "%": c + 1, "<<": c % 8, ">>": c % 8}.get(operator, c)
    bound = x.bound if operator in ("//", ">>") else c if operator in ("%", "&") else UNKNOWN
    return w.define(f"{x} {operator} {c}", x.dtype, axes, bound)


def bitwise(w, axes, tile):
    lhs, rhs, spread = _operands(w, axes, tile)
    dtype = lhs.dtype if not lhs.dtype.is_float and lhs.dtype is not i1 else w.pick(i32, i64, u32)
    x, y = convert(w, lhs, dtype), spread(convert(w, rhs, dtype))
    divisor = f"(({y} & 15) + 1)" if w.is_portable else f"({y} | 1)"
    forms = [f"{x} ^ {y}", f"{x} & {y}", f"{x} | ~{y}", f"{x} // {divisor}", f"{x} % {divisor}"]
    forms += [f"{x} {shift} ({y} & {dtype.bits - 1})" for shift in ("<<", ">>")]
    forms += [f"tl.umulhi({x}, {x} ^ {y})"] * (dtype.bits >= 32)
    return w.define(w.pick(*forms), dtype, axes, UNKNOWN)


def selection(w, axes, tile):
    lhs, rhs, spread = _operands(w, axes, tile)
    rhs = convert(w, rhs, lhs.dtype)
    test = f"{lhs} {w.pick('<', '>', '==', '!=', '<=', '>=')} {spread(rhs)}"
    kind = w.pick("where", "maximum", "minimum", "compare", "diagonal")
    if kind == "compare" or lhs.dtype is i1:
        return w.define(test, i1, axes, 1)
    if kind == "diagonal" and axes:
        first, last = along(axes[0].index, [0], len(axes)), along(axes[-1].index, [len(axes) - 1], len(axes))
        text = f"tl.where({first} >= {last if axes[1:] else axes[0].size or 3}, {lhs}, {spread(rhs)})"
    elif kind in ("maximum", "minimum"):
        nan = ", propagate_nan=tl.PropagateNan.ALL" if lhs.dtype.is_float and w.chance(0.2) else ""
        text = f"tl.{kind}({lhs}, {spread(rhs)}{nan}).to({lhs.dtype})"
    else:
        text = f"tl.where({test}, {spread(rhs)}, {'-' * lhs.dtype.is_signed}{lhs})"
    return w.define(text, lhs.dtype, axes, max(lhs.bound, rhs.bound))


def unary(w, axes, tile):
    x = computable(w, tile(axes))
    if x.dtype is i1:
        return w.define(f"~{x}", i1, axes, 1)
    if w.chance(0.3) and x.bound != UNKNOWN and x.dtype.is_float:
        bits = DTYPES[f"int{x.dtype.bits}"]  # Of two zeros, a target may give either.
        return w.define(f"tl.abs({x}).to({bits}, bitcast=True) >> {x.dtype.bits - 12}", bits, axes, 2**11)
    return w.define(w.pick(f"tl.abs({x})", *[f"-{x}"] * x.dtype.is_signed), x.dtype, axes, x.bound)


def conversion(w, axes, tile):
    return convert(w, tile(axes), any_dtype(w))


def indices(w, axes, tile):
    terms, bound = [], 0
    for place, axis in enumerate(axes):
        text, numbers = formula(w, axis) if w.chance(0.6) else (f"{axis.index}.to(tl.int32)", [axis.end])
        terms.append(f"({along(text, [place], len(axes))})")
        bound += int(max(map(abs, numbers)))
    counter = w.pick(*w.counters)
    text = " + ".join([*terms, f"tl.cast({counter.name}, tl.int32)"])
    if w.chance(0.1):
        return w.define(f"tl.randint({w.argument('seed', 7)}, {text}).to(tl.int32)", i32, axes, UNKNOWN)
    return w.define(text, i32, axes, bound + counter.count)


def constant(w, axes, tile):
    dtype, number = any_dtype(w), w.pick(0, 1)
    dtype = f32 if dtype.is_float8 else dtype
    return w.define(f"tl.full({shape_of(axes)}, {number}, {dtype})", dtype, axes, 1)


def approximation(w, x):
    """A float32 value that targets need not round alike, and the tolerance for it. It may only be stored."""
    x = fit(w, x, f32, 6)
    forms = [f"tl.{name}({x} * 0.3)" for name in ("exp", "exp2", "sin", "cos", "erf", "sigmoid")]
    forms += [f"tl.{name}({x} + 6.5)" for name in ("log", "log2", "sqrt", "rsqrt", "sqrt_rn")]
    forms += [f"1.7 / ({x} + 0.5)", *[f"tl.exp({x}) / tl.sum(tl.exp({x}))"] * bool(x.axes)]
    forms += [f"tl.where({x} > {w.pick(1, -7, 5)}, tl.erf({x} * 0.3) + tl.sin({x}) + tl.log({x} + 7), {x})"] * 3
    return Value(w.let(w.pick(*forms)), f32, x.axes, UNKNOWN), 1e-5
