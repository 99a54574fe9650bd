"""A kernel follows what it has read of globals and of constant arguments, and compiles again for nothing else."""

import gc
import pickle
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from running import define

import tegula

PRELUDE = """
import collections, contextvars, dataclasses, enum, functools, logging, os, threading, types
import numpy as np, torch

class Box:
    def __init__(self, **fields):
        vars(self).update(fields)
"""
CLASS = "class C:\n    x = 2\n"

# What is defined, what the kernel reads, and what then turns its 2 into a 3.
CHANGES = {
    "instance": ("o = Box(x=2)", "o.x", "o.x = 3"),
    "instance's dict replaced": ("o = Box(x=2)", "o.x", "o.__dict__ = {'x': 3}"),
    "class": (CLASS, "C.x", "C.x = 3"),
    "base class": (CLASS + "class D(C): pass\no = D()", "o.x", "C.x = 3"),
    "class hidden by instance": (CLASS + "o = C()", "o.x", "o.x = 3"),
    "slot": ("class C:\n    __slots__ = ['x']\no = C(); o.x = 2", "o.x", "o.x = 3"),
    "attribute that appears": ("o = Box()", "getattr(o, 'x', 2)", "o.x = 3"),
    "dict": ("d = {'x': 2}", "d['x']", "d['x'] = 3"),
    "key that appears": ("d = {}", "d.get('x', 2)", "d['x'] = 3"),
    "dict by dtype": ("d = {tl.int8: 2}", "d[tl.int8]", "d[tl.int8] = 3"),
    "dict's values": ("d = {'x': 2}", "max([v for v in d.values()] + [0])", "d['y'] = 3"),
    "length": ("s = {1, 2}", "len(s)", "s.add(7)"),
    "membership": ("s = {1}", "3 if 7 in s else 2", "s.add(7)"),
    "list": ("a = [2]", "a[0]", "a[0] = 3"),
    "deque": ("a = collections.deque([2])", "a[0]", "a.appendleft(3)"),
    "nested": ("d = {'a': (Box(b=[[2]]),)}", "d['a'][0].b[0][0]", "d['a'][0].b[0][0] = 3"),
    "view of a dict": ("d = {'x': 2}; v = types.MappingProxyType(d)", "v['x']", "d['x'] = 3"),
    "library's container": ("d = collections.ChainMap({}, {'x': 2})", "d['x']", "d['x'] = 3"),
    "constexpr": ("c = tl.constexpr(2)", "c", "c.value = 3"),
    "aggregate": ("@tegula.aggregate\nclass A:\n    x: tl.constexpr\no = A(2)", "o.x", "o.x = 3"),
    "property": ("class C(Box):\n    x = property(lambda self: self.y[0])\no = C(y=[2])", "o.x", "o.y[0] = 3"),
    "super": (CLASS + "class D(C):\n    x = property(lambda s: super(D, s).x)\no = D()", "o.x", "C.x = 3"),
    "__getattr__": ("class C(dict):\n    __getattr__ = dict.get\no = C(x=2)", "o.x", "o['x'] = 3"),
    "own __getattr__": (
        "d = {'x': 2}\nclass C:\n    def __getattr__(s, n): return d.get(n)\no = C()",
        "o.x",
        "d['x'] = 3",
    ),
    "operator": ("class C(Box):\n    def __add__(s, n): return s.x + n\no = C(x=1)", "o + 1", "o.x = 2"),
    "truth": ("class C(Box):\n    def __bool__(s): return s.on\no = C(on=False)", "3 if o else 2", "o.on = True"),
    "method": ("class C(Box):\n    def f(self): return type(self).k\nC.k = 2; o = C()", "o.f()", "C.k = 3"),
    "method replaced": ("class C:\n    def f(self): return 2\no = C()", "o.f()", "C.f = lambda self: 3"),
    "helper": ("o = Box(d={'x': 2})\nf = tegula.constexpr_function(lambda: o.d['x'])", "f()", "o.d['x'] = 3"),
    "helper's argument": ("o = Box(x=2)\ndef f(p): return p.x", "f(o)", "o.x = 3"),
    "helper's default": ("d = [2]\ndef f(p=d): return p[0]", "f()", "d[0] = 3"),
    "computed name": ("o = Box(x1=2)\ndef f(n): return getattr(o, f'x{n}')", "f(1)", "o.x1 = 3"),
    "lazy default": ("x = None\ndef f():\n    global x\n    x = x or 2\n    return x", "f()", "x = 3"),
    "callee's default": ("d = [2]\n@tegula.jit\ndef f(p=d):\n    return p[0]", "f()", "d[0] = 3"),
    "counter": ("class C(Box):\n    def __call__(s): s.x += 1\n    def f(s): return s.x\no = C(x=2)", "o.f()", "o()"),
    "context manager": (
        "class C(Box):\n    def __enter__(s): s.n += 1\n    x = property(lambda s: s.n)\no = C(n=2)",
        "o.x",
        "o.__enter__()",
    ),
    "order": ("d = collections.OrderedDict(a=2, b=3)\ndef f(): return [*d.values()][0]", "f()", "d.move_to_end('a')"),
    "getenv": ("os.environ['GAIN'] = '2'\ndef f(): return int(os.getenv('GAIN'))", "f()", "os.environ['GAIN'] = '3'"),
    "array": ("a = np.array([2, 0])", "a[0]", "a[0] = 3"),
    "array's row": ("a = np.full((2, 2), 2).T", "a[1][0]", "a[1, 0] = 3"),
    "large array": ("a = np.full(1 << 17, 2)", "a[99]", "a[99] = 3"),
    "array's shape": ("a = np.zeros((2, 3))", "a.shape[0]", "a.resize((3, 2))"),
    "tensor": ("t = torch.tensor([2])", "t[0].item()", "t.numpy()[0] = 3"),
    "module": (
        "m = torch.nn.Sequential(torch.nn.Linear(2, 1))",
        "m[0].weight.shape[1]",
        "m[0] = torch.nn.Linear(3, 1)",
    ),
    "thread's own": ("o = threading.local(); o.x = 2", "o.x", "o.x = 3"),
    "context": ("v = contextvars.ContextVar('v', default=2)", "v.get()", "v.set(3)"),
    "environment": ("def f(): return int(os.environ.get('SOME_GAIN', 2))", "f()", "os.environ['SOME_GAIN'] = '3'"),
}
NOT_IN_THE_KEY = {"thread's own", "context"}


def storing(definitions, expression, parameters="out"):
    return define(f"{PRELUDE}{definitions}\n@tegula.jit\ndef kernel({parameters}):\n    tl.store(out, {expression})\n")


def stored(kernel, *constants):
    out = torch.zeros(1)
    return kernel[(1,)](out, *constants), out.item()


@pytest.fixture(autouse=True)
def _quick_target(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "interpreter")
    monkeypatch.setenv("SOME_GAIN", "2")


@pytest.mark.parametrize("case", CHANGES)
def test_change_inside_a_global(case):
    definitions, expression, change = CHANGES[case]
    kernel = storing(definitions, expression)
    first, key = stored(kernel), kernel.cache_key
    assert first[1] == 2 and stored(kernel) == first and kernel.cache_key == key
    exec(change, kernel.__globals__)
    second = stored(kernel)
    assert second[1] == 3 and stored(kernel) == second
    assert kernel.cache_key != key or case in NOT_IN_THE_KEY


@pytest.mark.parametrize(
    ("definitions", "expression", "change"),
    [
        ("o = Box(x=2.0, step=0)", "o.x", "o.step += 1; o.x = float('2')"),
        ("d = {'x': 2, 'step': 0}", "d['x']", "d['step'] += 1"),
        ("d = {'x': 2, 'step': 0}\ndef f(): return d['x']", "f()", "d['step'] += 1"),
        ("log = []\ndef f():\n    log.append(1)\n    return 2", "f()", "f()"),
        ("a = np.array([2, 0])", "a[0]", "a[1] += 1"),
    ],
)
def test_change_to_what_was_not_read_compiles_nothing(definitions, expression, change):
    kernel = storing(definitions, expression)
    first = stored(kernel)
    for _ in range(3):
        exec(change, kernel.__globals__)
        assert stored(kernel) == first


def test_libraries_are_not_searched():
    definitions = "o = Box(x=2, m=torch.nn.Linear(1, 1))\ndef f(): return vars(o)['x'] * torch.finfo(torch.half).bits"
    kernel = storing(definitions + " + os.path.sep.count('a')", "f() + o.m.weight.ndim")
    assert stored(kernel)[1] == 34 and kernel.cache_key and len(kernel._hash_grounds) < 1000


def test_helper_that_asks_about_the_target_is_never_asked_outside_a_kernel():
    definitions = "d, inside = {False: 2}, []\ndef f():\n    inside.append(tegula._native.is_compiling())\n"
    kernel = storing(definitions + "    return d[tl.target_info.is_cuda()]", "f()")
    stored(kernel)
    kernel.__globals__["d"][False] = 3
    assert stored(kernel)[1] == 3 and kernel.__globals__["inside"] == [True, True]


def test_cache_key_is_that_of_the_values_and_survives_pickling():
    first, second = (
        storing("o = Box(x={'a', 'b'})\ndef f(): return len(o.x)\nout = np.random.rand(3)", "f()") for _ in "ab"
    )
    key = first.cache_key
    assert second.cache_key == key
    first.fn = first.__globals__ = None
    assert pickle.loads(pickle.dumps(first)).cache_key == key


def with_constant(definitions, expression, parameters="o: tl.constexpr"):
    kernel = storing(definitions, expression, f"out, {parameters}")
    return kernel, lambda text: eval(text, kernel.__globals__)


@pytest.mark.parametrize(
    ("made", "expression"),
    [
        ("Box(x={})", "o.x"),
        ("Box(x=[Box(y={})], log=logging.getLogger())", "o.x[0].y"),
        ("Box(x=np.full(999, {}))", "o.x[5]"),
        ("Fields({})", "o.x"),
        ("adder({})", "o(0)"),
        ("functools.partial(max, {})", "o(0)"),
        ("Box(x={}).__dict__", "o['x']"),
        ("jitted({})", "o()"),
    ],
)
def test_equal_constants_share_a_variant_and_are_let_go(made, expression):
    definitions = (
        "Fields = dataclasses.make_dataclass('Fields', ['x'], eq=False)\ndef adder(n): return lambda m: n + m\n"
        "def jitted(n):\n    @tegula.jit\n    def f():\n        return n\n    return f"
    )
    kernel, make = with_constant(definitions, expression)
    results = [stored(kernel, make(made.format(2 + turn % 2))) for turn in range(6)]
    assert [value for _, value in results] == [2, 3] * 3 and len(set(results)) == 2
    passing = make("Box(x=2)")
    kernel, reference = with_constant("", "1")[0], weakref.ref(passing)
    for constant in (type(passing)(x=2), passing, *(type(passing)(x=2) for _ in range(100))):
        stored(kernel, constant)
    del passing
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("made", ["Box(x=[0])", "Box(x=[0], ballast=list(range(999)))", "Box(x=np.zeros(1))"])
def test_constant_may_change_without_affecting_its_equal(made):
    kernel, make = with_constant("", "o.x[0]")
    changing, still = make(made), make(made)
    for changing.x[0] in range(8):
        assert (stored(kernel, changing)[1], stored(kernel, still)[1]) == (changing.x[0], 0)


def test_constant_follows_its_class_and_its_tensors():
    kernel, make = with_constant("Box.k = 1", "o.k + o.t.item()")
    constant = make("Box(t=torch.ones(1))")
    assert stored(kernel, constant)[1] == 2
    type(constant).k = 2
    assert stored(kernel, constant)[1] == 3
    constant.t += 1
    assert stored(kernel, constant)[1] == 4


def test_constant_with_a_counter_settles_on_a_variant():
    kernel, make = with_constant("", "o.x")
    constant = make("Box(x=2)")
    assert len({stored(kernel, constant) for constant.step in range(40)}) < 8


def test_constant_that_counts_its_steps_is_followed():
    definitions = "class C:\n    n = 0\n    x = property(lambda s: s.n)\n    def __call__(s): s.n += 1"
    kernel, make = with_constant(definitions, "o.x")
    constant = make("C()")
    assert [constant() or stored(kernel, constant)[1] for _ in range(12)] == list(range(1, 13))


def test_property_of_a_restless_constant_is_followed():
    kernel, make = with_constant("class C(Box):\n    y = property(lambda s: s.x)", "o.y")
    constant = make("C()")
    assert [stored(kernel, constant)[1] for constant.x in range(12)] == list(range(12))


def test_ranges_of_the_same_items_are_told_apart():
    kernel, _ = with_constant("", "o.step")
    assert [stored(kernel, range(0, 4, step))[1] for step in (8, 16)] == [8, 16]


def test_constant_that_takes_turns_keeps_its_variants():
    kernel, make = with_constant("", "o.x")
    constant = make("Box()")
    assert len({stored(kernel, constant) for constant.x in (2, 3) * 9}) == 2


@pytest.mark.parametrize("order", ["ABAB", "BABA"])
@pytest.mark.parametrize("expression", ["2 if o is A else 3", "2 if o == A else 3", "{A: 2, B: 3}[o]", "d[o]", "f(o)"])
def test_equal_constants_are_told_apart_by_a_kernel_that_knows_them(expression, order):
    definitions = "A, B = Box(), Box(); d = {A: 2, B: 3}\ndef f(o): return 2 if o is A else 3"
    kernel, make = with_constant(definitions, expression)
    assert [stored(kernel, make(name))[1] for name in order] == [{"A": 2, "B": 3}[name] for name in order]


@pytest.mark.parametrize("order", ["ABAB", "BABA"])
def test_equal_constants_are_told_apart_by_a_kernel_that_compares_them(order):
    kernel, make = with_constant("A, B = Box(), Box()", "2 if a is b else 3", "a: tl.constexpr, b: tl.constexpr")
    assert [stored(kernel, make("A"), make(name))[1] for name in order] == [{"A": 2, "B": 3}[name] for name in order]


def test_local_without_a_value_is_not_the_global_of_its_name():
    kernel = define(
        "@tegula.jit\ndef kernel(out, ON: tl.constexpr):\n    if ON:\n        n = 2\n    tl.store(out, n)\n", n=7
    )
    assert stored(kernel, True)[1] == 2
    with pytest.raises(tegula.CompilationError, match="'n' has no value here"):
        stored(kernel, False)


def test_warm_launch_runs_no_python():
    kernel, make = with_constant("d = {'x': Box(y=[1])}\ndef f(): return d['x'].y[0]", "d['x'].y[0] + f() + o.z")
    out, constant, calls = np.zeros(1), make("Box(z=1, kind=tl.int8)"), []
    launch = kernel[(1,)]
    for _ in range(2):
        launch(out, constant)
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code) if event == "call" else None)
    try:
        launch(out, constant)
    finally:
        sys.setprofile(None)
    assert out[0] == 3 and calls == []


def test_loaded_variants_do_not_use_up_the_mappings_of_a_process(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "cpu")
    kernel, maps = with_constant("", "1")[0], Path("/proc/self/maps")
    stored(kernel, -1)
    before = maps.read_text().count("\n")
    for constant in range(200):
        stored(kernel, constant)
    assert maps.read_text().count("\n") - before < 50
