"""Loops that update a row in place: they need no barrier and may load ahead, unless their tiles overlap."""

import numpy as np
import pytest
import torch

import tegula
import tegula.language as tl


@tegula.jit
def update(x, steps, STEP: tl.constexpr, SHIFT: tl.constexpr, INDEX: tl.constexpr):
    for i in range(steps):
        at = x + (i * STEP).to(INDEX) + tl.arange(0, 512)
        tl.store(at + SHIFT, tl.load(at) * 2 + 1)


@pytest.mark.parametrize(
    ("step", "shift", "index", "is_private"),
    [
        (512, 0, tl.int32, True),
        (1024, 0, tl.int64, True),
        (512, 512, tl.int32, True),  # each thread reads what it stored itself
        (0, 0, tl.int32, True),
        (256, 0, tl.int32, False),
        (512, 4, tl.int32, False),
        (516, 0, tl.int32, False),
        (512, 0, tl.uint8, None),  # wraps to the same tile each time
    ],
)
def test_row_is_updated_in_order(target, step, shift, index, is_private):
    want = np.arange(8192, dtype=np.int32)
    x = torch.tensor(want, device=target.device)
    compiled = update[(1,)](x, 6, step, shift, index)
    for i in range(6):
        first = i * step % (256 if index == tl.uint8 else 2**31)
        want[first + shift : first + shift + 512] = want[first : first + 512] * 2 + 1
    assert x.tolist() == want.tolist()
    if target.name == "sim:sm_90" and is_private is not None:
        assert ("sync_threads" not in compiled.asm["thread"]) == is_private
