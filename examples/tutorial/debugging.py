"""Chapter 9: a kernel that prints, and three with mistakes. The last two run only under TEGULA_CHECK=1."""

import sys

import numpy as np

import tegula
import tegula.language as tl
from tegula.errors import CompilationError, KernelFault


@tegula.jit
def shapes(x, out):
    tile = tl.load(x + tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4))
    tl.store(out + tl.arange(0, 2), tl.sum(tile, axis=0))


@tegula.jit
def values(x, n):
    i = tl.program_id(0) * 4 + tl.arange(0, 4)
    tile = tl.load(x + i, mask=i < n, other=0.0)
    tl.static_print(tile.dtype, tile.shape)
    if tl.program_id(0) == 2:
        print("tile", tile)


@tegula.jit
def stray(x, out, n):
    i = tl.program_id(0) * 4 + tl.arange(0, 4)
    step = tl.load(x + i + 1, mask=i < n) - tl.load(x + i, mask=i < n)
    tl.store(out + i, step, mask=i < n)


@tegula.jit
def race(x, out, n):
    i = tl.program_id(0) * 4 + tl.arange(0, 4)
    tl.store(out, tl.load(out) + tl.sum(tl.load(x + i, mask=i < n, other=0.0)))


def show_mistake(kind: type[Exception], kernel, *arguments: object) -> None:
    try:
        kernel[(3,)](*arguments)
    except kind as error:
        print(error)
    else:
        sys.exit("the mistake went unnoticed")


x, out = np.arange(10, dtype=np.float32), np.zeros(10, dtype=np.float32)
match sys.argv[1:]:
    case ["shapes"]:
        show_mistake(CompilationError, shapes, x, out)
    case ["values"]:
        values[(3,)](x, x.size)
    case ["stray"] if tegula.knobs.compilation.check:
        show_mistake(KernelFault, stray, x, out, x.size)
    case ["race"] if tegula.knobs.compilation.check:
        show_mistake(KernelFault, race, x, out, x.size)
    case _:
        sys.exit("usage: debugging.py shapes|values, or TEGULA_CHECK=1 debugging.py stray|race")
