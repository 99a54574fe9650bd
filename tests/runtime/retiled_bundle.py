"""A bundle of a kernel that the cost model merges if its programs are many, and splits if they are few."""

import c_api

from tegula import _native

SOURCE = """
import tegula
import tegula.language as tl

@tegula.jit
def total(x, out, steps, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    sums = tl.zeros((WIDTH,), tl.float32)
    for step in range(steps):
        sums += tl.exp(tl.load(x + i) * step)
    tl.store(out + i, sums)
"""
NARROW, WIDE = 32, 16384


def build(folder, target):
    (folder / "total.py").write_text(SOURCE)
    signatures = [f"--signature=*fp32:16, *fp32:16, i32, WIDTH={width}" for width in (NARROW, WIDE)]
    words = ["compile", folder / "total.py", *signatures, "--target", target, "-o", folder / "total.tegula"]
    assert _native.run_command([str(word).encode() for word in words], "") == 0
    return c_api.Bundle(folder / "total.tegula").total
