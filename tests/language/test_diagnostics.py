"""A mistake in a kernel shows its place, the actual types or shapes, and a remedy."""

import math
from contextlib import nullcontext

import pytest
import torch
from running import check, define, kernel_of

import tegula
from tegula.errors import CompileTimeAssertionFailure, UnsupportedError

PRELUDE = "i = tl.arange(0, 4); x = tl.load(p + i); m = x[:, None] + x\n"

MISTAKES = {
    "y = missing": "'missing' is not defined",
    "tl.cidv(n, 2)": "has no attribute 'cidv'; did you mean tl.cdiv?",
    "torch.exp(x)": "torch.exp runs at compile time, and cannot take the run-time value fp32[4]; use tl.exp",
    "math.sqrt(n)": "math.sqrt runs at compile time, and cannot take the run-time value int32; use tl.sqrt",
    "math.tanh(x)": "use libdevice.tanh",
    "torch.relu(x)": "use the functions of tl",
    "tl.exp3(x)": "did you mean tl.exp",
    "tl.tanh(x)": "did you mean libdevice.tanh?",
    "x + tl.arange(0, 8)": "the shapes [4] and [8] do not broadcast together",
    "tl.arange(0, n)": "'end' must be known at compile time, but is the run-time value int32; declare",
    "tl.arange(4, 0)": "tl.arange(4, 0) is empty",
    "tl.zeros((2048, 2048), tl.int8)": "exceeds the limit of 1048576 elements",
    "tl.zeros((4,), 'fp32')": "tl.zeros: 'dtype' must be a supported dtype",
    "tl.load(p, maks=True)": "unexpected keyword argument 'maks'; the parameters are (pointer, mask,",
    "tl.store(p)": "missing argument 'value'",
    "tl.load(x)": "expected a pointer, not fp32[4]",
    "tl.load(p + i, mask=i)": "a mask must be of type int1, not int32[4]",
    "tl.load(p, other=1)": "needs a mask",
    "tl.load(p, eviction_policy='never')": "must be one of 'evict_first', 'evict_last'",
    "tl.store(p + i, m)": "cannot store fp32[4, 4] through pointer<fp32>[4]",
    "p + x": "a pointer's offset must be an integer, not fp32[4]",
    "p * 2": "'*' is not defined on pointer<fp32> and int32",
    "i < p": "'<' is not defined on int32[4] and pointer<fp32>; load from the pointer",
    "m[0, 0, 0]": "too many indices for fp32[4, 4]",
    "y = n or i": "'or' gives int1 for tensors, and not the value of int32 as Python would",
    "y = i > 0 and x": "'and' gives int1 for tensors, and not the value of fp32[4]",
    "x // 2": "'//' needs integers, not fp32",
    "x * 2 ** -n": "a negative power of an integer is a fraction",
    "i ** -1": "a negative power of an integer is a fraction",
    "x + None": "'+' is not defined on fp32[4] and None",
    "i.to(tl.int8) + 300": "the constant 300 is out of range for int8",
    "i // i.to(tl.uint32)": "different signedness",
    "x.to(tl.int8, bitcast=True)": "cannot bitcast fp32 (32 bits) to int8 (8 bits)",
    "tl.exp(i)": "expected floats, not int32[4]",
    "libdevice.ldexp(x, x)": "no overload takes (fp32, fp32)",
    "tl.dot(m, m.to(tl.float16))": "operands of one type, not fp32[4, 4] and fp16[4, 4]",
    "tl.dot(m, m[:2])": "cannot multiply fp32[4, 4] and fp32[2, 4]",
    "tl.dot(m, m, x)": "is fp32[4, 4], but acc is fp32[4]",
    "tl.sum(m, 2)": "tl.sum: invalid axis 2 for a tensor of rank 2",
    "m.reshape(5, 3)": "cannot reshape fp32[4, 4] to [5, 3]",
    "m.permute(0, 0)": "[0, 0] is not a permutation",
    "x[4]": "index 4 is out of range for axis 0 of fp32[4]",
    "a, b = x.shape": "cannot unpack 1 values into 2 names",
    "if x > 0: pass": "'if' needs a scalar condition, not int1[4]; choose element by element with tl.where",
    "for j in range(x): pass": "must be integer scalars, not fp32[4]",
    "for j in range(0, n, 0): pass": "must not be zero",
    "if n: y = 1\ny + 1": "'y' is set on only one side of the run-time 'if' on line 4",
    "if n: x = i\nx + 1": "'x' is int32[4] on one side of the run-time 'if' on line 4 and fp32[4] on the other",
    "for j in range(n): y = j\ny + 1": "'y' is set only inside the loop on line 4",
    "s = 0\nfor j in range(n): s += x": "'s' is int32 before the loop on line 5 but fp32[4] after an iteration",
    "y = x if n else m": "is fp32[4] on one side",
    "import math": "is not supported in a kernel",
    "raise ValueError": "compilation reached this 'raise'",
    "i >= 1 & i < n": "'&' binds more tightly than a comparison, so this is one chain of comparisons. Put each in",
    "i < n | 0 == i": "as in (a < b) | (c < d)",
    "0 <= i < n & (x > 0)": "'&' binds more tightly",
    "(x > 0) ^ 0 <= i < n": "'^' binds more tightly",
    "x.numel >= 2 & m.numel >= 2": "'&' binds more tightly",
    "x > 0 != i > 0": "Write (a < b) != (c < d)",
    "i < n == True": "'==' compares its neighbours and not their results",
    "x == tl.float32": "fp32[4] is never equal to the type fp32; compare its .dtype",
    "(4,) != x": "compare its .shape",
    "b = tl.make_block_ptr(p, (n,), (1,), (0,), (4,), (0,))\nb.advance((4,))": "write p = tl.advance(p, ...)",
    "a = [x]\na.append(x)": "'append' cannot change it; build a new one",
    "d = {'a': 1}\nif n:\n    d.update(a=2)": "would change the dict once",
    "1 // 0": "division of a constant by zero",
    "int('a')": "ValueError: invalid literal",
    "kernel(p, n)": "recursion must end on a compile-time condition",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_message(host, mistake):
    with pytest.raises(tegula.CompilationError) as caught:
        kernel_of(["p", "n"], PRELUDE + mistake, math=math, torch=torch)[(1,)](torch.zeros(4), 3)
    heading, line = str(caught.value).split("\n")[:2]
    assert MISTAKES[mistake] in heading
    assert line.strip() == mistake.split("\n")[-1].strip()


def test_a_chain_that_says_what_it_means_is_no_slip(host):
    body = "(1 <= x < 3) + 2 * (0 < (x & 1) < 2).to(tl.int32) + 4 * (0 < 5 & 3 < 2) + 8 * (0 <= x == 3).to(tl.int32)"
    check(host, body, [4, 7, 5, 14], x=torch.arange(4))


def test_numbers_may_be_joined_where_only_their_truth_matters(host):
    body = "(1 if a or (b and a) else 0) + 2 * (not (a and b)) + 4 * (b and a == 0)"
    for a, b, expected in [(0, 0, 2), (0, 5, 6), (6, 5, 1)]:
        check(host, body, expected, a=a, b=b)


@pytest.mark.parametrize(
    ("loop", "ending", "result"),
    [
        ("for _ in range(n)", "", None),
        ("while i < n", "", None),
        ("while True", "        if i == 9:\n            break\n", None),
        ("for _ in range(n)", "    if n > 3:\n        return 0\n", None),
        ("for _ in range(n)", "    return -1\n", 3),
        ("while True", "", 3),
    ],
)
def test_a_function_that_returns_from_a_loop_must_always_return(host, loop, ending, result):
    source = f"@tegula.jit\ndef root(n):\n    i = 0\n    {loop}:\n        if i * i >= n:\n            return i\n"
    root = define(source + "        i += 1\n" + ending, "root")
    refused = pytest.raises(tegula.CompilationError, match="can also reach its end without a value")
    with nullcontext() if result else refused:
        check(host, "root(n)", result or 0, {"root": root}, n=7)


def test_a_change_to_a_list_that_the_caller_would_miss(host):
    source = "@tegula.jit\ndef bump(a):\n    for i in tl.static_range(len(a)):\n        a[i] += 1\n"
    check(host, "bump([x])[0]", [1], {"bump": define(source + "    return a\n", "bump")}, x=torch.arange(1))
    with pytest.raises(tegula.CompilationError, match="the caller would not see this change; return 'a'"):
        kernel_of([], "bump([1])", bump=define(source, "bump"))[(1,)]()


def test_the_place_and_the_callers_are_shown(host):
    source = """
@tegula.jit
def inner(é):
    return "é" and é + tl.arange(0, 2)

@tegula.jit
def kernel():
    for _ in range(2):
        y = inner(tl.arange(0, 3))
"""
    kernel = define(source)
    with pytest.raises(tegula.CompilationError) as caught:
        kernel[(1,)]()
    lines = str(caught.value).replace(kernel.file_name, "FILE").split("\n")
    assert lines[0].startswith("FILE:4:21: error: the shapes [3] and [2]")
    assert lines[1:] == [
        '    return "é" and é + tl.arange(0, 2)',
        "                   ^~~~~~~~~~~~~~~~~~~",
        "FILE:9:13: note: called from kernel",
        "    y = inner(tl.arange(0, 3))",
        "        ^~~~~~~~~~~~~~~~~~~~~~",
    ]


def test_a_failed_static_assert_has_its_own_class(host):
    with pytest.raises(CompileTimeAssertionFailure, match="N=3 is odd"):
        kernel_of(["N: tl.constexpr"], "tl.static_assert(N % 2 == 0, f'{N=} is odd')")[(1,)](3)


def test_ptx_beyond_arithmetic_is_refused_by_name(host):
    with pytest.raises(UnsupportedError, match=r"`mov\.u32 \$0, %smid` runs only on an NVIDIA GPU"):
        kernel_of([], "tl.device_print('', tl.extra.cuda.smid())")[(1,)]()


@pytest.mark.parametrize(
    "text", ["x = (1,", "x = 'a", "x = f'{1", "x = 1 +", "x = $", "if 1:\npass", "x = 1..2", "x = " + "(" * 5000, "\\"]
)
def test_broken_source_is_an_error(host, text):
    kernel = kernel_of([], "pass")
    kernel._unsafe_update_src(f"def kernel():\n    {text}")
    with pytest.raises(tegula.CompilationError, match=r":\d+:\d+: error: "):
        kernel[(1,)]()


@pytest.mark.parametrize(
    ("statement", "overflows"),
    [
        ("y = x * 2", True),
        ("x += x", True),
        ("y = x.to(tl.uint32) - 0x40000001", True),
        ("y = (x * 2 if x < 0 else -x) * 2", False),
        ("y = tl.mul(x, 4) + x.to(tl.int64) * 4", False),
        ("y = tl.randint(x, tl.arange(0, 4))", False),
    ],
)
def test_overflow_is_caught_when_debugging(host, statement, overflows):
    kernel = kernel_of(["x"], statement)
    kernel[(1,)](2**30)
    kernel[(1,)](2**30, debug=True, sanitize_overflow=False)
    with pytest.raises(tegula.errors.KernelFault, match="overflows") if overflows else nullcontext():
        kernel[(1,)](2**30, debug=True)
