"""Assigning to a part of a tile."""

import numpy as np
import pytest
import torch
from running import check, evaluate

import tegula

X = torch.arange(8 * 12, dtype=torch.int32).reshape(8, 12)
V = -1 - X

SAME_AS_NUMPY = [
    "x[2] = v[0]",
    "x[n] = 7",
    "x[-n, :] = v[1]",
    "x[:, n] = v[:, 0]",
    "x[n, -2] = n",
    "x[n][n + 1] += 100",
    "x[..., 2:7] = v[:, :5]",
    "x[1::3, 10:1:-4] = v[:3, :3]",
    "x[::-1] = v",
    "x[5:6:9, 3:] = v[0, 3:]",
    "x[2:4, ::5] = v[:2, :1]",
    "x[None, n, None, 4:8] = v[None, :1, :4]",
    "x[2:6] *= v[4:]",
    "x[0, 0], x[1] = 5, v[2]",
    "for i in range(n):\n    x[i + 1] = x[i] + v[i]",
    "if n > 2:\n    x[:, :2] = 0",
]


@pytest.mark.parametrize("statement", SAME_AS_NUMPY)
def test_same_as_numpy(device, statement):
    scope = {"x": X.numpy().copy(), "v": V.numpy(), "n": np.int32(3)}
    exec(statement, scope)
    check(device, statement + "\nx", scope["x"], x=X, v=V, n=3)


@pytest.mark.parametrize("n", [8, -9, 2**32 + 2])
def test_an_index_out_of_range_changes_nothing(device, n):
    check(device, "x[n] = 0\nx", X, x=X, n=n)


def test_a_tile_is_a_value(host):
    check(host, "y = x\ny[0] = 0\nx", X, x=X)


def test_a_constant_takes_the_tiles_type(host):
    x = torch.zeros(3, dtype=torch.float64)
    check(host, "x[0] = 0.1\nx[1], x[2] = 0.2, 1\nx", torch.tensor([0.1, 0.2, 1], dtype=torch.float64), x=x)


def test_an_index_is_evaluated_once(host):
    body = "x[tl.atomic_add(out, 1)] += 10\nx + tl.load(out)"
    check(host, body, torch.tensor([11, 1], dtype=torch.int32), x=torch.zeros(2, dtype=torch.int32))


REFUSED = {
    "x[0] = v": "cannot assign int32[8, 12] to a part of the shape [12]",
    "x[:1] = v": "cannot assign int32[8, 12] to a part of the shape [1, 12]",
    "x[[0, 2]] = 0": "cannot be indexed by a list of positions",
    "x[[0, 2]]": "cannot be indexed by a list of positions",
    "x[v[0, 0] > 5] = 0": "a condition is not an index",
    "x[8] = 0": "index 8 is out of range",
    "x[0] = 0.5": "would lose this value's fraction",
    "x[0] /= 2": "would lose this value's fraction",
    "x[0] = 2**31": "out of range for int32",
    "out[0] = 1": "write tl.load(p + i) or tl.store(p + i, x)",
    "p = out + x\np[0] = 1": "to write where they point, use tl.store",
    "def clear(t):\n    for i in range(t.shape[0]):\n        t[i][0] = 0\nclear(x)": "the caller would not see",
}


@pytest.mark.parametrize("body", REFUSED)
def test_refused(host, body):
    with pytest.raises(tegula.CompilationError) as caught:
        evaluate(host, body + "\nx", X, x=X, v=V)
    assert REFUSED[body] in str(caught.value)
