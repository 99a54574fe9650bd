"""Chapter 2: masks let a kernel take arrays of any size, in one dimension and in two."""

import numpy as np

import tegula
import tegula.language as tl


@tegula.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    total = tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside)
    tl.store(out + i, total, mask=inside)


x = np.arange(10, dtype=np.float32)
out = np.full(12, -1, dtype=np.float32)
add[(tegula.cdiv(x.size, 4),)](x, x, out, x.size, BLOCK=4)
print(out)
assert (out[:10] == x + x).all() and (out[10:] == -1).all()


@tegula.jit
def transpose(x, out, rows, columns, x_stride, BLOCK: tl.constexpr):
    r = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]  # shape [BLOCK, 1]
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]  # shape [1, BLOCK]
    inside = (r < rows) & (c < columns)
    tile = tl.load(x + r * x_stride + c, mask=inside)
    tl.store(out + c * rows + r, tile, mask=inside)


x = np.arange(16, dtype=np.int32).reshape(2, 8)[:, :5]  # five columns of eight
rows, columns = x.shape
out = np.empty((columns, rows), dtype=np.int32)
grid = (tegula.cdiv(rows, 4), tegula.cdiv(columns, 4))
transpose[grid](x, out, rows, columns, x.strides[0] // x.itemsize, BLOCK=4)
print(out)
assert (out == x.T).all()
