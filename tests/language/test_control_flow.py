"""Branches, loops and early exits. Python running the same function on integers is the reference."""

import itertools
import random
import textwrap

import pytest
import torch
from running import check, define, kernel_of

import tegula
import tegula.language as tl


@tegula.jit
def tabulate(out, table, function: tl.constexpr):
    row = table + tl.program_id(0) * 3
    tl.store(out + tl.program_id(0), function(tl.load(row), tl.load(row + 1), tl.load(row + 2)))


def agrees_with_python(device, body, cases):
    source = "def f(a, b, c):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    python = define(source.replace("tl.static_range", "range"), "f")
    out = torch.zeros(len(cases), dtype=torch.int32, device=device)
    tabulate[(len(cases),)](out, torch.tensor(cases, dtype=torch.int32, device=device), tegula.jit(define(source, "f")))
    assert out.tolist() == [python(*case) for case in cases], source


SMALL = list(itertools.product((0, 1, 4), (0, 2, 5), (0, 3)))
PROGRAMS = {
    "elif": """
        if a > b: x = 1
        elif c: x = b + 2
        else: x = 3 if a else c - 4
        return x
    """,
    "returns": """
        if a:
            if b > 2:
                return 7
            c += 1
        if c == 3:
            return b
        return a + c
    """,
    "return_from_nested_loops": """
        for i in range(a):
            for j in range(b):
                c += i
                if i * j == 3:
                    return c * 100 + j
        return c
    """,
    "while_with_exits": """
        n = 0
        while True:
            n += 1
            if n == a: continue
            if n > b: break
            c = c * 2 + n
        return c + n
    """,
    "exits_from_an_unrolled_loop": """
        for i in tl.static_range(4):
            if i == a: continue
            if i == b: break
            c = c * 3 + i
        return c
    """,
    "tuples_are_carried": """
        pair = (a, (b, 1))
        for _ in range(c):
            pair = (pair[1][0], (pair[0] + pair[1][0], 2))
        return pair[0] * 10 + pair[1][1]
    """,
    "the_index_outlives_its_loop": """
        for i in range(2, b + 9, 3):
            if i > a + c: break
        return i
    """,
    "an_empty_loop_leaves_its_index_alone": """
        i = 50
        for i in range(a, b):
            c += i
        return i + c
    """,
    "walrus_in_a_condition": """
        while (a := a + 2) < b + c:
            b -= 1
        return a * 10 + b
    """,
    "a_name_is_reused_with_another_type": """
        t = 1.5
        for i in range(a):
            t = i + b
            c += t
        return c
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(device, name):
    agrees_with_python(device, PROGRAMS[name], SMALL)


@pytest.mark.parametrize("step", ["c", "1", "-1", "3", "-2"])
def test_range_counts_like_python(host, step):
    cases = list(itertools.product((-5, 0, 4), (-6, 0, 4, 7), (-3, -1, 1, 2)))
    agrees_with_python(host, f"t = 0\nfor i in range(a, b, {step}):\n    t = t * 2 + i + 9\nreturn t", cases)


def ends_of(dtype):
    least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    return [least, least + 1, least // 2 - 5 if least else most // 2 + 1, 0, 7, most // 2 + 6, most - 1, most]


def trips_of(start, stop, step):
    """`len` refuses the longest ranges."""
    return max(-((start - stop) // step), 0) if step else 0


def walk_ranges(device, header, body, dtypes, cases):
    """Each case's number of trips and last index, modulo 2^64."""
    kernel = kernel_of(
        ["out", "starts", "stops", "steps"],
        "p = tl.program_id(0)\na, b, c = tl.load(starts + p), tl.load(stops + p), tl.load(steps + p)\n"
        f"trips = last = tl.zeros((), tl.int64)\nfor i in range({header}):\n"
        f"    trips += 1\n    last = i.to(tl.int64)\n    {body}\n"
        "tl.store(out + 2 * p, trips)\ntl.store(out + 2 * p + 1, last)",
    )
    out = torch.zeros(len(cases), 2, dtype=torch.int64, device=device)
    columns = (torch.tensor([case[i] for case in cases], dtype=dtype).to(device) for i, dtype in enumerate(dtypes))
    kernel[(len(cases),)](out, *columns)
    return [(trips, last % 2**64) for trips, last in out.tolist()]


i8, i32, u32, i64, u64 = torch.int8, torch.int32, torch.uint32, torch.int64, torch.uint64


@pytest.mark.parametrize("dtypes", [(i8, i8), (i32, i32), (u32, u32), (i64, i64), (u64, u64), (u64, i32)], ids=str)
def test_ranges_reach_the_ends_of_their_types(device, dtypes):
    def agrees(header, steps, most_trips=None, starts=None):
        step_type = dtypes[0] if dtypes[0].is_signed else i32 if dtypes[0] == u32 else i64
        cases = list(itertools.product(starts or ends_of(dtypes[0]), ends_of(dtypes[1]), steps))
        cases = [case for case in cases if most_trips or trips_of(*case) < 40]
        body = f"if trips == {most_trips}: break" if most_trips else "pass"
        results = walk_ranges(device, header, body, (*dtypes, step_type), cases)
        for (start, stop, step), got in zip(cases, results, strict=True):
            trips = min(trips_of(start, stop, step), most_trips or 40)
            last = start + (trips - 1) * step if trips else 0
            if last >= torch.iinfo(dtypes[0]).min:
                assert got == (trips, last % 2**64), (header, start, stop, step)

    half = 2 ** (8 * dtypes[0].itemsize - 1)
    agrees("a, b, c", [-half, -half // 8, -1, 0, 1, half // 8 + 1, half - 1])
    agrees("a, b, c", [-2, -1, 1, 2], most_trips=3)
    agrees(f"0, b, {half // 8}", [half // 8], starts=[0])
    agrees(f"a, b, {-half // 8 - 1}", [-half // 8 - 1])
    for step in (1, -1, 2):
        agrees(f"a, b, {step}", [step], most_trips=3)


@pytest.mark.parametrize("step", [1, 2, -1])
def test_a_range_of_int32_may_have_over_2_31_trips(target, step):
    if target.name == "interpreter":
        pytest.skip("only the passes spare the loop its run")
    kernel = kernel_of(
        ["out", "a", "b"], f"t = tl.zeros((), tl.int64)\nfor i in range(a, b, {step}):\n    t += 1\ntl.store(out, t)"
    )
    out = torch.zeros(1, dtype=torch.int64, device=target.device)
    for bounds in itertools.permutations((-(2**31), 2**31 - 1)):
        kernel[(1,)](out, *bounds)
        assert out.item() == len(range(*bounds, step))


def test_constant_ranges_with_distant_bounds(host):
    for bounds in ("-2_000_000_000, 2_000_000_000, 1 << 28", "0, 2**31 - 1, 1 << 28", "2**63 - 1, -2**63, -2**61",
                   "2**31 - 1, -2**31 + 1", "5, 2**64 - 1, 2**61"):  # fmt: skip
        agrees_with_python(host, f"t = 0\nfor i in range({bounds}):\n    t += 1\nreturn t", [(0, 0, 0)])


def random_block(rng, depth, in_loop):
    def value():
        return f"({rng.choice('abc')} + {rng.choice('abc')} * {rng.randrange(4)} + {rng.randrange(5)}) % 11"

    def nested(header, in_loop):
        return [header, *("    " + line for line in random_block(rng, depth - 1, in_loop))]

    lines = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.randrange(7) if depth else 0
        if kind < 2:
            lines.append(f"{rng.choice('abc')} = {value()}")
        elif kind < 5:
            lines += nested(f"if {value()} < 5:", in_loop) + (nested("else:", in_loop) if kind == 2 else [])
        elif kind == 5:
            lines += nested(f"for i in {rng.choice(['tl.static_range(2)', f'range({value()} % 4)'])}:", True)
        else:
            lines += [f"n{depth} = 0", *nested(f"while (n{depth} := n{depth} + 1) < {value()} % 4:", True)]
    exits = [f"return {value()}", *(["break", "continue"] * in_loop)]
    return lines + [rng.choice(exits)] * (depth < 4 and rng.random() < 0.3)


@pytest.mark.parametrize("seed", range(40))
def test_random_exits(host, seed):
    lines = random_block(random.Random(seed), 4, False)
    agrees_with_python(host, "\n".join([*lines, "return a + 11 * b + 121 * c"]), SMALL)


def test_an_argument_equal_to_one_can_change_in_a_loop(host):
    check(host, "for _ in range(k):\n    n *= 3\nn", 27, n=1, k=3)


def test_a_constant_that_a_dead_branch_assigns_stays_constant(host):
    body = """
        WIDTH: tl.constexpr = 4
        total = tl.zeros([4], tl.int32)
        for _ in range(k):
            if WIDTH > 8:
                WIDTH = 8
            total += tl.arange(0, WIDTH)
        total
    """
    check(host, body, [0, 3, 6, 9], k=3)


@tegula.jit
def sum_until(out, x, limit):
    if tl.program_id(0) == 1:
        return
    total = tl.zeros([8], tl.int32)
    for row in range(4):
        if row == limit:
            return
        total += tl.load(x + row * 8 + tl.arange(0, 8))
        tl.store(out + tl.program_id(0) * 8 + tl.arange(0, 8), total)


def test_a_kernel_stores_nothing_after_it_returns(device):
    x, out = torch.arange(32, dtype=torch.int32, device=device), torch.zeros(2, 8, dtype=torch.int32, device=device)
    sum_until[(2,)](out, x, 2)
    assert out.tolist() == [(x[:8] + x[8:16]).tolist(), [0] * 8]


@tegula.jit
def collatz(n, bound):
    steps = 0
    for _ in range(bound):
        while n % 2 == 0:
            n //= 2
        if n == 1:
            break
        n, steps = 3 * n + 1, steps + 1
    return steps, n


@tegula.jit
def exchange(a, b):
    return b, a


def test_map_elementwise(device):
    x = torch.arange(1, 33, dtype=torch.int32).reshape(4, 8)
    expected = torch.tensor([collatz.fn(n, n % 7) for n in range(1, 33)]).T.reshape(2, 4, 8)
    body = "steps, last = tl.map_elementwise(collatz, x, x % 7)\nlast * 100 + steps"
    check(device, body, expected[1] * 100 + expected[0], {"collatz": collatz}, x=x)
    check(device, "tl.map_elementwise(f, x, pack=2)", x.reshape(-1, 2).flip(1).reshape(4, 8), {"f": exchange}, x=x)


@pytest.mark.parametrize("flag", [0, 1, 2])
def test_a_result_that_is_never_returned_still_has_its_type(device, flag):
    source = """
@tegula.jit
def kernel(x, flag):
    if flag == 1:
        return x + 1
    elif flag == 2:
        return x * 3
"""
    x = torch.arange(4.0)
    body = f"flag = {flag}\ntl.where(flag != 0, f(x, flag), x)"
    check(device, body, [x, x + 1, x * 3][flag], {"f": define(source)}, x=x)
