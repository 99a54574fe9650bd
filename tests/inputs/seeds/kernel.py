import triton
import triton.language as tl


@triton.jit
def larger(a, b):
    return a if a > b else b


@triton.jit
def kernel(a, b, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tile = i[:, None] * n + i[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in range(0, n, BLOCK):
        total = tl.dot(tl.load(a + tile + k), tl.load(b + tile + k, i < n, 0.0), total)
    while n > 3:
        n //= 2
        if n == 7:
            break
    tl.atomic_add(out + i, tl.cumsum(tl.reduce(total, 1, larger), 0) * n)
    tl.device_print(f"n of {BLOCK:4d}", n)
