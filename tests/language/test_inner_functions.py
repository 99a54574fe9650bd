"""Lambdas and nested functions."""

import pytest
import torch
from running import check, evaluate, kernel_of

import tegula

X = torch.arange(1, 9, dtype=torch.int32)


def test_a_lambda_combines(device):
    rows = torch.randint(0, 2**20, (8, 4), dtype=torch.int32)
    common = rows[:, 0] & rows[:, 1] & rows[:, 2] & rows[:, 3]
    check(device, "tl.reduce(x, 1, lambda a, b: a & b)", common, x=rows)
    check(device, "tl.associative_scan(x, 0, lambda a, b: a * b)", X.cumprod(0).int(), x=X)


def test_a_combiner_may_read_outer_constants(device):
    check(
        device,
        "most = 20\ntl.associative_scan(x, 0, lambda a, b: min(a + b, most))",
        X.cumsum(0).clamp(max=20).int(),
        x=X,
    )


@pytest.mark.parametrize("width", [4, 256])
def test_a_combiner_may_read_outer_scalars(device, width):
    body = """
        total = tl.zeros((8,), tl.int32)
        for i in range(n):
            caps = tl.max(x) + i * 50, tl.sum(x[i]) // 2
            for cap in caps:
                total += tl.reduce(x, 1, lambda a, b: min(a + b, cap))
                total += tl.sum(tl.associative_scan(x, 1, lambda a, b: min(a + b, cap)), 1) // cap
        total
    """
    x = torch.randint(1, 3, (8, width), dtype=torch.int32)
    caps = [cap for i in range(3) for cap in (int(x.max()) + i * 50, int(x[i].sum()) // 2)]
    expected = sum(x.sum(1).clamp(max=cap) + x.cumsum(1).clamp(max=cap).sum(1) // cap for cap in caps)
    check(device, body, expected.int(), x=x, n=3)


def test_a_combiner_reads_a_scalar_of_a_pipelined_loop(device):
    body = """
        i = tl.arange(0, 64)
        total = tl.zeros((64,), tl.float32)
        for k in range(n):
            cap = tl.load(caps + k)
            block = tl.load(x + k * 4096 + i[:, None] * 64 + i)
            total += tl.reduce(tl.dot(block, block), 1, lambda a, b: min(a + b, cap))
        tl.store(out + i, total)
    """
    x = torch.randint(0, 2, (5, 64, 64), device=device).half()
    caps, out = torch.tensor([70.0, 1e6, 900, 1000, 200], device=device), torch.zeros(64, device=device)
    kernel_of(["out", "x", "caps", "n"], body)[(1,)](out, x, caps, 5)
    assert torch.equal(out, (x.float() @ x.float()).sum(2).minimum(caps[:, None]).sum(0))


def test_a_combiner_reads_a_scalar_between_two_dots(device):
    body = """
        i = tl.arange(0, 64)
        rows = tl.arange(0, 128)[:, None] * 64 + i
        q, total = tl.load(x + rows), tl.zeros((128, 64), tl.float32)
        for k in range(n):
            block = tl.load(x + k * 4096 + i[:, None] * 64 + i)
            scores = tl.dot(q, block)
            cap = k * 100.0 + 900
            sums = tl.reduce(scores, 1, lambda a, b: min(a + b, cap))
            total = tl.dot((scores * 64 > sums[:, None]).to(tl.float16), block, total)
        tl.store(out + rows, total)
    """
    x, out = torch.randint(0, 2, (5, 64, 64), device=device).half(), torch.zeros(128, 64, device=device)
    kernel_of(["out", "x", "n"], body)[(1,)](out, x, 5, num_warps=8)
    scores = x[:2].reshape(128, 64).float() @ x.float()
    sums = scores.sum(2, keepdim=True).minimum(torch.arange(900, 1400, 100, device=device)[:, None, None])
    assert torch.equal(out, ((scores * 64 > sums).float() @ x.float()).sum(0))


@pytest.mark.parametrize(("rows", "width"), [(1, 100), (6, 64)])
def test_a_combiners_assert_sees_no_padding(device, rows, width):
    body = f"""
        def add(a, b):
            assert a > 0 and b > 0
            return a + b

        i = tl.arange(0, {rows})[:, None] * {width} + tl.arange(0, {width})
        values = tl.load(x + i)
        tl.store(x + i, tl.associative_scan(values, 1, add) + tl.reduce(values, 1, add)[:, None])
    """
    x = torch.ones(rows, width, dtype=torch.int32, device=device)
    kernel_of(["x"], body)[(1,)](x, debug=True)
    assert x.tolist() == [list(range(width + 1, 2 * width + 1))] * rows


def test_a_lambdas_constant_stays_one(host):
    check(host, "x * (lambda: 0.1)()", X.double() * 0.1, x=X.double())


def test_a_function_of_elements_reads_outer_scalars(device):
    check(device, "tl.map_elementwise(lambda a: a * n if a > n else -a, x)", (X * 3).where(X > 3, -X), x=X, n=3)


SAME_AS_PYTHON = {
    "late": "k = 1\nf = lambda v: v + k\nk = n\nr = f(x)",
    "default": "k = n\nf = lambda v, k=k, *more: v + k + len(more)\nk = 100\nr = f(x) + f(x, 2, 0, 0)",
    "loop": "r = x\nf = lambda: r * 2\nfor i in range(n):\n    r = f() + i",
    "made in a loop": "r = x\nfor i in range(n):\n    def f(v):\n        return v + i\n    r = f(r)",
    "branch": "k = 2\nf = lambda: k\nif n > 2:\n    k = 7\nr = x * f()",
    "own names": "k = 5\ndef f(x):\n    k = x + 1\n    return k\nr = f(x * 2) + k + x",
    "early exit": "def f(v):\n    if n > 2:\n        return v + n\n    return v\nr = f(x) + 1",
    "recursion": "def f(v, times):\n    return v if times == 0 else f(v + n, times - 1)\nr = f(x, 4)",
    "nested": "def f(a):\n    g = lambda b: a * b + n\n    return g(2) + g(x)\nr = f(x)",
    "passed on": "def twice(f, n):\n    return f(f(n))\nr = twice(lambda v: v * n, x)",
    "returned": "def times(k):\n    return lambda v, k=k: v * k\nr = times(n)(x) + times(2)(x)",
    "hidden": "i = n\nf = lambda: i\nr = x + [f() for i in (10, 20)][1] + [(lambda: i)() for i in (10, 20)][1]",
    "first iterable": "i = n\nr = x + [f() for i, f in ((10, lambda: i), (20, lambda: i))][0]",
    "hidden global": "r = x + [OFFSET for OFFSET in (1, 2)][0] + (lambda: OFFSET)()",
    "global": "f = lambda v: v + OFFSET\nr = f(x)",
}


@pytest.mark.parametrize("case", SAME_AS_PYTHON)
def test_names_mean_what_they_do_in_python(host, case):
    scope = {"x": X, "n": 3, "OFFSET": 40}
    exec(SAME_AS_PYTHON[case], scope)
    check(host, SAME_AS_PYTHON[case] + "\nr", scope["r"], {"OFFSET": 40}, x=X, n=3)


REFUSED = {
    "def f():\n    x += 1\nf()": "'x' has no value here; f assigns to it",
    "def f():\n    x[0] = 1\nf()": "'x' has no value here; f assigns to it",
    "def f():\n    OFFSET += 1\nf()": "'OFFSET' has no value here",
    "def f():\n    nonlocal x\n    x = 1\nf()": "not supported in a kernel",
    "def f(OFFSET):\n    return lambda: OFFSET\nf(n)()": "'OFFSET' belongs to a function or comprehension",
    "i = 0\n[lambda: i for i in (1, 2)][0]()": "'i' belongs to a function or comprehension that has ended",
    "f = lambda: 1\nif n > 2:\n    f = lambda: 2\nf()": "'f' is a function on one side of the run-time 'if'",
    "f = lambda: 1\nfor i in range(n):\n    def f():\n        return 2\nf()": "'f' is a function before the loop",
    "def f():\n    a = (lambda: OFFSET)()\n    OFFSET = 1\nf()": "'OFFSET' has no value yet",
    "@tegula.jit\ndef f():\n    pass": "takes no decorator",
    "(lambda a: a)()": "the lambda: missing argument 'a'",
    "tl.reduce(x, 0, lambda a, b: tl.sum(tl.join(a, b)))": "works on scalars only",
    "tl.reduce(x, 0, lambda a, b: tl.load(out + a))": "cannot access memory",
    "tl.reduce(x, 0, lambda a, b: a + b + x[0])": "works on scalars only",
}


@pytest.mark.parametrize("body", REFUSED)
def test_refused(host, body):
    with pytest.raises(tegula.CompilationError) as caught:
        evaluate(host, body + "\nx", X, {"OFFSET": 40}, x=X, n=3)
    assert REFUSED[body] in str(caught.value)
