"""Kernels that treat each row of a batch on its own. A row must get the same bits in any batch, at any address."""

from .case import Case, Rows, Twin
from .dtypes import bf16, f16, f32, f64
from .twins import misaligned_start

_COMBINERS = {
    "product": """(a, b):
    return a * b""",
    "moments": """(mean, squares, count, other_mean, other_squares, other_count):
    total = count + other_count
    share = tl.where(total == 0, 0.0, other_count / total)
    step = other_mean - mean
    return mean + step * share, squares + other_squares + step * step * count * share, total""",
    "recurrence": """(fade, value, later_fade, later_value):
    return fade * later_fade, value * later_fade + later_value""",
}
_MAPS = ("x", "x * x", "x * y + 0.3", "x * gain - y", "x * y - y * gain", "tl.exp(x * gain * 0.3)", "x / (y * y + 1)")
_FOLDS = (
    "tl.sum(v, AXIS)",
    "tl.sum(v * y, AXIS)",
    "tl.sum(tl.where(inside, tl.exp(v * 0.7 - tl.max(v * 0.7, AXIS, keep_dims=True)), 0), AXIS)",
    "tl.reduce(1 + v * 0.0003, AXIS, product)",
    "tl.reduce((v, v * 0, inside.to(v.dtype)), AXIS, moments)[1]",
    "tl.argmax(tl.floor(x), AXIS).to(v.dtype)",
)
_SCANS = (
    "v",
    "v - tl.sum(v, AXIS, keep_dims=True) / n",
    "tl.cumsum(v, AXIS)",
    "tl.cumsum(v, AXIS, reverse=True)",
    "tl.associative_scan((0.9 + y * 0.01, v), AXIS, recurrence)[1]",
)


def _write_rows(c, sums):
    """Its lines, the rows that a program takes, and the length of a row."""
    height, turned = c.pick(1, 1, 1, 2, 8, 32), c.chance(0.15)
    width = min(c.pick(256, 8, 64, 100, 128, 1024, 2048, 4096), 4096 // height)
    trips = c.pick(1, 1, 2, 3)
    length = max(width * trips - c.pick(0, 1, 3, 4, 8, 16, 24), 2)
    rows, columns, axis = ("[None, :]", "[:, None]", 0) if turned else ("[:, None]", "[None, :]", 1)
    if height == 1:
        rows, columns, axis = "", "", 0
    row = "tl.program_id(0)" if height == 1 else f"tl.program_id(0) * {height} + tl.arange(0, {height})"
    folded = c.pick(*_FOLDS, *_FOLDS[:2])
    body = [
        f"c = (start + tl.arange(0, {width})){columns}",
        f"inside = (c < n) & (r{rows} < m)",
        f"x = tl.load(xs + r{rows} * pitch + c, inside, 0.0).to({sums})",
        f"y = tl.load(ys + r{rows} * pitch + c, inside, 0.0).to({sums})" if c.chance(0.6) else "y = x * 0.4 + 0.1",
        f"v = tl.where(inside, {c.pick(*_MAPS)}, 0)",
        f"total = {c.pick('total', 'total * 0.9', 'total * (gain * 0.5)')} + {folded}",
    ]
    if c.chance(0.6):
        body.append(f"tl.store(out + r{rows} * pitch + c, {c.pick(*_SCANS)}, inside)")
    lines = [f"r = {row}", f"total = tl.full({() if height == 1 else (height,)}, 0.7, {sums})"]
    lines += (
        ["start = 0", *body]
        if trips == 1
        else [f"for start in range(0, n, {width}):", *("    " + line for line in body)]
    )
    lines.append("tl.store(totals + r, total, r < m)")
    return [line.replace("AXIS", str(axis)) for line in lines], height, length


def _write_dots(c):
    """Each row is a query, and the first rows of `keys` are its keys and values."""
    height, keys, depth = c.pick(16, 32, 64), c.pick(16, 32, 64), c.pick(16, 32, 64)
    masking = c.pick("s", f"tl.where(k[None, :] < {2 * keys - 5}, s, -float('inf'))")
    lines = [
        f"r = tl.program_id(0) * {height} + tl.arange(0, {height})",
        f"c = tl.arange(0, {depth})[None, :]",
        "inside = (c < n) & (r[:, None] < m)",
        "x = tl.load(xs + r[:, None] * pitch + c, inside, 0.0)",
        f"top = tl.full(({height},), -float('inf'), tl.float32)",
        f"total = tl.zeros(({height},), tl.float32)",
        f"sums = tl.zeros(({height}, {depth}), tl.float32)",
        f"for start in range(0, {2 * keys}, {keys}):",
        f"    k = start + tl.arange(0, {keys})",
        "    y = tl.load(keys + k[:, None] * pitch + c, c < n, 0.0)",
        "    s = tl.dot(x, y.T) * (gain * 0.1)",
        f"    s = {masking}",
        "    higher = tl.maximum(top, tl.max(s, 1))",
        "    weights, fade = tl.exp2(s - higher[:, None]), tl.exp2(top - higher)",
        "    total = total * fade + tl.sum(weights, 1)",
        "    sums = sums * fade[:, None] + tl.dot(weights.to(y.dtype), y)",
        "    top = higher",
        "tl.store(out + r[:, None] * pitch + c, sums / total[:, None], inside)",
        "tl.store(totals + r, total, r < m)",
    ]
    return lines, height, depth - c.pick(0, 0, 1, 4, 8)


def generate(c):
    has_dots = c.chance(0.2)
    dtype = c.pick(f16, bf16) if has_dots else c.pick(f32, f32, f16, bf16, f64)
    sums = f64 if dtype is f64 else f32
    lines, height, length = _write_dots(c) if has_dots else _write_rows(c, sums)
    # Every launch keeps each argument in its class: 1, a multiple of 16, or neither.
    has_even_pitch, has_even_start = c.chance(0.3), c.chance(0.7)
    gain = c.pick(1.3, 0.37, -0.9)

    def launch():
        with c.part():
            count = c.pick(2, 3, 4, 6) if height == 1 else height + c.pick(1, 2, 4)
            first = c.pick(0, 1, 2)
            rows = [(first + place) % count for place in range(count)]
            pitch = -(-length // 16) * 16 + (c.pick(0, 16, 48) if has_even_pitch else c.pick(1, 2, 4, 8, 3, 24))
            start = c.pick(0, 16) if has_even_start else misaligned_start(c, dtype)
            arguments = {name: Rows(dtype.name, rows, length, pitch, start) for name in ("xs", "ys")}
            arguments["keys"] = Rows(dtype.name, list(range(128 if has_dots else 1)), length, pitch, start)
            arguments["out"] = Rows(dtype.name, rows, length, pitch, start, 0.05)
            arguments["totals"] = Rows(sums.name, rows, 1, 1, 0, 0.02)
            arguments |= {"m": count, "n": length, "pitch": pitch, "gain": gain}
            return arguments, (-(-count // height) + c.pick(0, 0, 2),)

    arguments, grid = launch()
    ways = ({}, {}, {"plain_abi": True}, {"one_allocation": True}, {"is_checked": True})
    twins = [Twin(*launch(), **c.pick(*ways)) for _ in c.repeat(1, 2, 2, 2)]
    helpers = "".join(f"@jit\ndef {name}{rest}\n\n" for name, rest in _COMBINERS.items() if name in "".join(lines))
    source = f"{helpers}@jit\ndef kernel({', '.join(arguments)}):\n" + "\n".join("    " + line for line in lines)
    return Case(source, grid, arguments, {"num_warps": c.pick(4, 1, 1, 2, 8)}, twins=twins)
