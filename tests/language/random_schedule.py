"""Writes random kernels out of the things that a GPU schedules: loads in loops, dots, reductions and stores.

All their values are whole numbers that float32 holds exactly, so every target must give the same bits.
"""

import random
from contextlib import contextmanager
from dataclasses import dataclass

SIDE = 768  # Of each square input.
MOST_STEPS = 5  # Of any loop.
PROGRAMS = 5  # More than the simulator keeps resident, so that persistent blocks loop.
OUTPUT_PITCH = 160

PRELUDE = """\
import tegula
import tegula.language as tl


@tegula.jit
def shrink(x):
    return ((x.to(tl.int32) & 3) - 1).to(tl.float32)


@tegula.jit
def kernel(a, b, wide, narrow, scratch, picks, pitch, limit, few, many):
    program = tl.program_id(0)
"""


@dataclass(frozen=True)
class Tile:
    name: str
    shape: tuple[int, int]
    bound: int  # On the size of its elements.

    @property
    def wide(self):
        return f"{self.name}.to(tl.float32)"


class RandomSchedule:
    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.random.choice
        self.options = {"num_warps": pick([1, 2, 4, 4, 4, 4, 4, 8, 8, 8, 16]), "num_stages": pick([1, 2, 3, 3, 4])}
        sizes = [16, 32, 64, 64, 64, 128] if self.options["num_warps"] >= 4 else [16, 32]
        self.extents = [pick(sizes) if self.chance(0.9) else pick([4, 8, 24, 48]) for _ in range(3)]
        self.dtype = pick(["float16"] * 4 + ["bfloat16", "float32", "int8", "float8e4nv"])
        pitch = pick([SIDE] * 6 + [SIDE - 8, SIDE - 2, SIDE - 1])
        self.scalars = pitch, pick([48, 80, 112, 100, 200]), pick([0, 1, 2, 2]), pick([3, MOST_STEPS])
        self.output_rows = 0
        self.lines = []
        self.tiles = []
        self.indices = []
        self.depth = 1
        if self.chance(0.1):
            with self.block("if program == few:"):
                self.write("return")
        for _ in range(self.random.randint(1, 3)):
            self.loop() if self.chance(0.6) else self.statement()
        for tile in self.tiles[-2:]:
            self.store(tile)
        self.source = PRELUDE + "\n".join(self.lines) + "\n"

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self):
        return self.random.choice(self.extents)

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def let(self, value):
        name = f"v{len(self.lines)}"
        self.write(f"{name} = {value}")
        return name

    def define(self, value, shape, bound):
        self.tiles.append(Tile(self.let(value), shape, bound))
        return self.tiles[-1]

    @contextmanager
    def block(self, header):
        self.write(header)
        known = len(self.tiles)
        self.depth += 1
        yield
        self.depth -= 1
        del self.tiles[known:]

    def tile(self, shape=None):
        """A recent tile if one fits, else a new one."""
        fitting = [tile for tile in self.tiles if shape in (None, tile.shape, tile.shape[::-1])]
        if not fitting or self.chance(0.35):
            shape = shape or (self.extent(), self.extent())
            fitting = [self.load(shape[::-1] if self.chance(0.2) else shape)]
        tile = self.random.choice(fitting[-3:])
        fits, fits_turned = shape in (None, tile.shape), shape in (None, tile.shape[::-1])
        if not fits_turned or (fits and self.chance(0.85)):
            return tile
        return self.define(f"tl.trans({tile.name})", tile.shape[::-1], tile.bound)

    def small(self, tile):
        return tile if tile.bound <= 2 else self.define(f"shrink({tile.name})", tile.shape, 2)

    def positions(self, extent, moves):
        starts = ["0", f"program * {extent}"]
        if moves and self.indices:
            index = self.random.choice(self.indices[-2:] + self.indices[-1:])
            starts = [f"{index} * {extent}"] * 4 + [f"tl.load(picks + {index}) * 16"]
        return self.let(f"{self.random.choice(starts)} + tl.arange(0, {extent})")

    def load(self, shape):
        moving = self.random.randrange(2)
        rows = self.positions(shape[0], moving == 0) + "[:, None]"
        columns = self.positions(shape[1], moving == 1) + "[None, :]"
        mask = self.random.choice(
            ["", "", f"{rows} < limit", f"{columns} < limit", f"({rows} < limit) & ({columns} < limit)"]
        )
        if not mask and self.chance(0.15):
            rows = f"({rows} % limit)"
        offsets = f"{rows} * pitch + {columns}" if self.chance(0.7) else f"{rows} + {columns} * pitch"
        masking = mask and f", {mask}, {self.random.choice([0.0, 0.0, 0.0, 1.0])}"
        base = self.random.choice("ab") + self.random.choice(
            ["", "", "", " + program * limit", " + tl.load(picks) * pitch"]
        )
        return self.define(f"tl.load({base} + ({offsets}){masking})", shape, 2)

    def store(self, tile):
        """To rows of its own in each program and iteration."""
        slot, slots = "program", PROGRAMS
        for index in self.indices:
            slot, slots = f"({slot} * {MOST_STEPS} + {index})", slots * MOST_STEPS
        rows, columns = f"tl.arange(0, {tile.shape[0]})[:, None]", f"tl.arange(0, {tile.shape[1]})[None, :]"
        mask = self.random.choice(["", f", {rows} < limit", f", ({rows} < limit) & ({columns} < limit)"])
        lines = tile.shape[0]
        if self.chance(0.2):
            rows, columns, lines = columns, rows, tile.shape[1]
        offsets = f"({self.output_rows} + {slot} * {lines} + {rows}) * {OUTPUT_PITCH} + {columns}"
        access = self.random.choice(["store(wide", "store(narrow"] * 5 + ["atomic_add(wide"])
        self.write(f"tl.{access} + {offsets}, {tile.wide}{mask})")
        self.output_rows += slots * lines

    def product(self, shape, addend=None):
        depth = self.extent()
        lhs, rhs = self.small(self.tile((shape[0], depth))), self.small(self.tile((depth, shape[1])))
        factors = f"{lhs.name}.to(tl.{self.dtype}), {rhs.name}.to(tl.{self.dtype})"
        if not addend:
            return f"tl.dot({factors}).to(tl.float32)"
        if self.dtype in ("int8", "float8e4nv") or self.chance(0.3):
            return f"{addend} + tl.dot({factors})"
        return f"tl.dot({factors}, {addend}, {self.random.choice([None, None, 'ieee', 'tf32x3'])!r})"

    def statement(self):
        kind = self.random.choice(["dot"] * 4 + ["sum", "reduce", "reduce", "scan", "mask", "store", "memory", "loop"])
        if kind == "loop" and len(self.indices) < 2:
            return self.loop()
        if kind in ("dot", "loop"):
            shape = self.extent(), self.extent()
            return self.define(self.product(shape), shape, 512)
        x = self.tile()
        x = self.small(x) if x.bound > 50_000 else x
        (m, n), axis = x.shape, self.random.randrange(2)
        rows, columns = f"tl.arange(0, {m})[:, None]", f"tl.arange(0, {n})[None, :]"
        if kind == "sum":
            y = self.small(self.tile(x.shape))
            return self.define(f"{x.wide} + {y.wide}", x.shape, x.bound + y.bound)
        if kind == "reduce":
            reduced = f"tl.{self.random.choice(['max', 'sum'])}({x.wide}, {axis}, keep_dims=True)"
            return self.define(f"{x.wide} - {reduced}", x.shape, x.bound * 129)
        if kind == "scan":
            return self.define(f"tl.cumsum({x.wide}, {axis})", x.shape, x.bound * 128)
        if kind == "mask":
            return self.define(f"tl.where({rows} >= {columns}, {x.wide}, 1.0)", x.shape, x.bound)
        if kind == "store":
            return self.store(x)
        own = f"scratch + program * {128 * 128}"
        self.write(f"tl.store({own} + {rows} * {n} + {columns}, {self.small(x).name})")
        return self.define(f"tl.load({own} + {rows} + {columns} * {m})", x.shape, 2)

    def update(self, total):
        if self.chance(0.15):
            self.write(
                f"{total.name} *= 1 - 2 * (tl.max({self.tile(total.shape).wide}, 1)[:, None] > 1).to(tl.float32)"
            )
        if self.chance(0.8):
            self.write(f"{total.name} = {self.product(total.shape, total.name)}")
        else:
            self.write(f"{total.name} += {self.small(self.tile(total.shape)).wide}")

    def loop(self):
        totals = []
        for _ in range(self.random.choice([1, 1, 2])):
            shape = self.extent(), self.extent()
            start = f"tl.zeros({shape}, tl.float32)" if self.chance(0.7) else self.small(self.tile(shape)).wide
            totals.append(self.define(start, shape, 20_000))
        # Until a loop ends, its totals feed other work only now and then.
        hidden = [] if self.chance(0.3) else totals
        self.tiles = [tile for tile in self.tiles if tile not in hidden]
        index = f"i{len(self.lines)}"
        with self.block(f"for {index} in range({self.random.choice(['few', 'many', 'many', 'program + 1', '3'])}):"):
            self.indices.append(index)
            if self.chance(0.1):
                with self.block(f"if tl.load(picks + {index}) == program:"):
                    self.write(self.random.choice(["break", "continue"]))
            for total in totals:
                while self.chance(0.35):
                    self.statement()
                if self.chance(0.15):
                    with self.block(f"if ({index} + program) % 3 != 1:"):
                        self.update(total)
                else:
                    self.update(total)
            if self.chance(0.1):
                self.statement()
            self.indices.pop()
        self.tiles += hidden
