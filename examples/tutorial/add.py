"""Chapter 1: adds two vectors whose length is a multiple of the block."""

import numpy as np

import tegula
import tegula.language as tl


@tegula.jit
def add(x, y, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i) + tl.load(y + i))


x = np.arange(12, dtype=np.float32)
y = np.full(12, 100, dtype=np.float32)
out = np.empty_like(x)
add[(3,)](x, y, out, BLOCK=4)
print(out)
assert (out == x + y).all()
