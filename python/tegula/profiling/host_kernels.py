"""The simplest kernels that keep a core's memory, or its multipliers, busy."""

import tegula.language as tl
from tegula.runtime.jit import jit


@jit
def update(x, span, rounds, BLOCK: tl.constexpr):
    own = x + tl.program_id(0) * span + tl.arange(0, BLOCK)
    for _ in range(rounds):
        for first in range(0, span, BLOCK):
            tl.store(own + first, tl.load(own + first) + 1)


@jit
def multiply(x, rounds, SIDE: tl.constexpr):
    own = x + (tl.program_id(0) * SIDE + tl.arange(0, SIDE)[:, None]) * SIDE + tl.arange(0, SIDE)[None, :]
    tile = tl.load(own)
    total = tile
    for _ in range(rounds):
        total = tl.dot(tile, tile, total, input_precision="ieee")
    tl.store(own, total)
