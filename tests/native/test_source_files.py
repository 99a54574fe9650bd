"""Kernels that are read without Python mean what they mean in Python, or are refused."""

import pytest
from command_testing import IMPORTS, ROOT, emit, needs_command, python_ir, write

pytestmark = needs_command

STORE = """
    @triton.jit
    def kernel(out):
        tl.store(out, SIZE)
    """


def assert_same(path, signature="*fp32", kernel="kernel", search=None):
    assert emit(path, signature, kernel=kernel).stdout == python_ir(path, signature, kernel, search)


def spelled(short):
    """`h` is a pointer to halves, `f` to floats and `I` to integers; `i` and `s` are scalars, `d` a descriptor."""
    types = {"h": "*fp16", "f": "*fp32", "I": "*i32", "L": "*i64", "i": "i32", "s": "fp32"}
    types["d"] = "tensordesc<fp16[32,32]>"
    letters, *constants = short.split()
    return ", ".join([*(types[letter] for letter in letters), *constants])


BENCHMARK = {
    "kernels.add": "fffi 1024",
    "kernels.transpose": "hhii 32 64",
    "kernels.softmax": "hhi 512",
    "kernels.layer_norm": "hhhhis 512",
    "kernels.cross_entropy": "hLfi 512",
    "kernels.cumsum": "ffi 512",
    "kernels.matmul": "hhhhiiiiiiiii 64 64 32 True",
    "kernels.matmul_descriptors": "dddiii 32 32 32",
    "kernels.attention": "hhhhis 64 True 64 32",
    "kernels.merge_heads": "hhhi 4 128 64 512",
    "model_kernels.attention_delta": "hhfii 64 32",
    "model_kernels.attention_backward": "hhffhiis 64 64 32",
    "model_kernels.varlen_attention": "hhhhIis 64 64 32",
    "model_kernels.paged_attention": "hhhhIIis 2 4 64 16 32",
    "model_kernels.expert_matmul": "hhfhIIiiii 2 64 64 32",
    "model_kernels.int4_matmul": "hIhIhiii 128 16 64 32",
}


@pytest.mark.parametrize("name", BENCHMARK)
def test_benchmark_gives_the_same_ir(name):
    file, kernel = name.split(".")
    assert_same(ROOT / f"bench/{file}.py", spelled(BENCHMARK[name]), kernel)


EXPRESSIONS = """
[-7 // 2, -7 % 3, 2 ** -1, 1 << 70, ~5, True + True, 1 < 2 < 2, 0 or "a", 3 and None, (1, 2) == [1, 2], 1 == 1.0]
[round(2.5), round(-3.5), int(-2.7), int("ff", 16), float("-inf"), abs(-3), divmod(-7, 2), (37).bit_length()]
[math.log2(math.e), math.log(8, 2), math.ceil(2.1), math.floor(-2.1), math.sqrt(2), math.pi, math.pow(2, 3)]
[triton.cdiv(7, 2), *map(triton.next_power_of_2, (0, 1, 5, 64)), tl.constexpr(3).value, 2 * tl.constexpr(4) + 1]
[tl.float16.primitive_bitwidth, tl.int8.is_int_signed(), tl.bfloat16.name, tl.float32.is_standard_floating()]
[(t.fp_mantissa_width, t.exponent_bias) for t in (tl.float8e4nv, tl.float8e5b16, tl.float8e4b15, tl.bfloat16)]
[sorted({3, 1, 2, 1}), sorted("b A c".split(), key=str_lower, reverse=True), min([], default=4), max(3, -9, key=abs)]
[list(zip("ab", range(5))), list(enumerate(reversed((1, 2)), 1)), sum([1, 2], 3), any(x > 1 for x in [1]), all([])]
[list(filter(None, [0, 2])), list(itertools.product((1, 2), repeat=2)), [1, 2, 3][::-2], (1, 2) < (1, 3), [0] * 2 + [1]]
[pow(2, 5), list({**{"a": 1}, "b": 2, "a": 3}.items()), list({k: k * k for k in (1, 2)}.values())]
["größe"[2], len("größe"), "Ab".upper() * 2, " x ".strip(), "a,b".replace(",", "--"), "b" in "abc", "ab"[::-1]]
[f"{3:03d}|{-2.5:6.2f}|{255:x}|{'s'!r}|{1 + 1=}|{[1, 'a']}", "{}-{name}-{{}}".format(1, name=2), str({1: (2,)})]
[isinstance(True, int), isinstance(1, (str, list)), isinstance(tl.int8, tl.dtype), hasattr(tl, "dot"), hasattr(tl, "n")]
[(lambda a, b=2, *c, d=4, **e: (a, b, c, d, list(e)))(1, d=5, f=6), functools.partial(max, 7)(3), [f() for f in late]]
[os.environ.get("KERNEL_SIZE"), os.getenv("NO_SUCH_VARIABLE", 3), "KERNEL_SIZE" in os.environ, __name__, Mode.FAST + 1]
[statements(), list(generate(3)), counter(), counter(), Sizes.LARGE, Sizes.twice(2), factorial(5), [y := 2, y * y]]
[dict(x=1).get("y", 5), {"a": 1} == {"a": 1.0}, 2 in {1, 2}, (1, 2, 1).count(1), ["a", "b"].index("b")]
[sum(once), sum(once), list(pairs), list(pairs), len(keys), list(unique([1, 2, 1])), range(2) == (0, 1), sum([.1, .2])]
[isinstance(FOUR, int), isinstance(4, tl.constexpr), isinstance(FOUR + 1, tl.constexpr), str(FOUR), hasattr(4, "value")]
[torch.float16 == tl.float16, torch.int8 is torch.int8, {torch.int8: 1, tl.int8: 2}[torch.int8], rows(1) is rows(1)]
[2**53 + 1 == 2.0**53, (2**53 + 1) / 3, -0.0 // 1, 1 // 0.1, hasattr(tl, "_absent"), frozenset([1]) == {1}]
""".strip().splitlines()

HELPERS = """
    import enum, functools, itertools, math, os, torch
    once, pairs, FOUR, table = (i for i in range(4)), zip("ab", "cd"), tl.constexpr(4), {1: 1}
    keys = table.keys()
    table[2] = 2
    rows = functools.cache(lambda n: [n])
    def unique(items):
        seen = []
        seen.extend(item for item in items if item not in seen)
        return seen
    late = [lambda: i for i in range(2)]
    def str_lower(text): return text.lower()
    class Mode(enum.IntEnum):
        FAST = 2
    class Sizes:
        SMALL = 4
        LARGE = SMALL * 8
        @staticmethod
        def twice(x): return 2 * x
    @functools.lru_cache(maxsize=None)
    def factorial(n): return n * factorial(n - 1) if n else 1
    def generate(n):
        while n:
            yield n
            n -= 1
        yield from "ab"
    def make_counter():
        count = 0
        def step():
            nonlocal count
            count += 1
            return count
        return step
    counter = make_counter()
    def statements():
        first, *rest, last = items = [5, 1, 4, 2]
        alias = items
        alias += [9]
        items.insert(-1, items.pop(0)); items.remove(4); items.sort(reverse=True); items[0] -= 1
        table = {"a": 1, "b": 2}
        table.update(c=3); table.setdefault("a", 7); del table["b"]
        for item in items:
            if item > 7: continue
            if item < 2: break
            rest.append(item)
        else:
            rest = None
        return first, rest, last, items, list(table.items())
    """


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=range(len(EXPRESSIONS)))
def test_host_code_computes_as_python_does(tmp_path, monkeypatch, capsys, expression):
    monkeypatch.setenv("KERNEL_SIZE", "12")
    kernel = f"RESULT = {expression}\n@triton.jit\ndef kernel(out): tl.static_print(RESULT)\n"
    path = write(tmp_path / "values.py", IMPORTS, HELPERS, kernel)
    ir = python_ir(path)
    assert emit(path).stdout == capsys.readouterr().out + ir


def test_kernel_uses_names_under_any_alias(tmp_path):
    source = """
        from __future__ import annotations
        import math
        import tegula as tg, triton.language
        from triton import jit as compiled, language as lang
        from triton.language import constexpr, store as put, math as tl_math
        from tegula.language.extra import libdevice
        try:
            from triton.language.libdevice import tanh
        except ImportError:
            from triton.language.extra.cuda.libdevice import tanh

        WIDTH: constexpr = lang.constexpr(8)
        TYPES = {"half": lang.float16}

        @tg.constexpr_function
        def padded(size, like):
            while size % like.shape[0]:
                size += 1
            return size

        def make(scale):
            @compiled
            def scaled(x, by: constexpr = WIDTH * 2):
                return x * scale * by
            return scaled

        triple = make(3)

        if True:
            @tg.heuristics({"NAME": lambda args: "half"})
            @compiled(do_not_specialize=["out"])
            def kernel(out, NAME: constexpr, activation: constexpr = triple):
                i = triton.language.arange(0, WIDTH)
                x = activation(lang.load(out + i)) * math.log(2) + padded(3, i)
                for letter in NAME.upper():
                    x = tanh(x) if letter in "AF" else libdevice.erf(tl_math.exp(x))
                if isinstance(x, lang.tensor) and not isinstance(WIDTH, lang.tensor):
                    x = lang.maximum(x, 0, lang.PropagateNan.ALL)
                put(out + i, x.to(TYPES[NAME]), **{"mask": i < tg.cdiv(WIDTH, 3)})
        """
    assert_same(write(tmp_path / "aliases.py", source), "*fp32, 'half'")


def test_inner_functions_powers_and_parts_of_tiles(tmp_path):
    source = """
        import triton, triton.language as tl

        SHIFT = 3

        @triton.jit
        def kernel(out):
            def at(i, scale=2):
                return out + i * scale + SHIFT

            x = tl.load(at(tl.arange(0, 8)))
            x[2:4] = tl.reduce(x, 0, lambda a, b: a * b) ** x[0]
            tl.store(at(tl.arange(0, 8), 1), x)
        """
    assert_same(write(tmp_path / "inner.py", source), "*fp32")


def test_modules_beside_the_file_and_in_its_package(tmp_path):
    write(tmp_path / "library/__init__.py", "from . import sizes\nfrom .sizes import *\n")
    write(tmp_path / "library/sizes.py", "SMALL = 2\nLARGE = SMALL * 16\n")
    write(tmp_path / "library/ops/__init__.py")
    write(tmp_path / "library/ops/common.py", IMPORTS, "@triton.jit\ndef twice(x):\n    return x * 2\n")
    source = """
        import library.sizes
        from library import LARGE, sizes
        from ..sizes import SMALL as LEAST
        from . import common
        from .common import *

        @triton.jit
        def kernel(out):
            tl.store(out, common.twice(LARGE) + twice(LEAST) + library.sizes.SMALL + sizes.LARGE)
        """
    assert_same(write(tmp_path / "library/ops/main.py", source), search=tmp_path)


SETTINGS = """
    SCALE = 1
    TABLE = {"size": 1}
    def set_scale(value):
        global SCALE
        SCALE = value
    def fill(table, value):
        table["size"] = value
    def make_cell():
        held = 1
        def put(value):
            nonlocal held
            held = value
        return put, lambda: held
    """
INDIRECT_CHANGES = [
    "import settings\nsettings.set_scale({})\nSIZE = settings.SCALE",
    "import settings\nsettings.fill(settings.TABLE, {})\nSIZE = settings.TABLE['size']",
    "from settings import fill\ntable = dict(size=1)\nfill(table, {})\nSIZE = table['size']",
    "import settings\nhooks = (settings.set_scale,)\nhooks[0]({})\nSIZE = settings.SCALE",
    "from settings import make_cell\nput, get = make_cell()\nput({})\nSIZE = get()",
    "sizes = [1]\npush = sizes.append\npush({})\nSIZE = sizes[-1]",
    "sizes = [1]\nsame = [sizes][not {}]\nsame.append(2)\nSIZE = sizes[-1]",
    "sizes = [1]\ndef grow(n): sizes.append(n)\ndef f(x=grow({})): pass\nSIZE = sizes[-1]",
    "sizes = (i for i in range(9))\nrange({})[0] in sizes\nSIZE = sum(1 for _ in sizes)",
    "import os\nos.environ['KERNEL_SIZE'] = str({})\nSIZE = int(os.getenv('KERNEL_SIZE', 1))",
]


@pytest.mark.parametrize("code", INDIRECT_CHANGES)
def test_call_that_changes_a_constant_is_run_or_puts_it_in_doubt(tmp_path, monkeypatch, code):
    monkeypatch.setenv("KERNEL_SIZE", "1")
    write(tmp_path / "settings.py", SETTINGS)
    assert_same(write(tmp_path / "known.py", code.format(7), "\n", IMPORTS, STORE))
    unknown = write(tmp_path / "unknown.py", code.format("id(7)"), "\n", IMPORTS, STORE)
    assert "only Python could resolve the builtin 'id'" in emit(unknown, status=1).stderr


@pytest.mark.parametrize(
    "code",
    [
        "from settings import SCALE as SIZE, set_scale\nset_scale(7)",
        "import settings\nsettings.set_scale(7)\nfrom settings import SCALE as SIZE\nsettings.set_scale(8)",
        "import os, settings\nos.environ['KERNEL_SIZE'] = '7'\nSIZE = settings.WANTED",
    ],
)
def test_module_is_as_it_was_at_the_import(tmp_path, monkeypatch, code):
    monkeypatch.setenv("KERNEL_SIZE", "1")
    write(tmp_path / "settings.py", SETTINGS, "import os\nWANTED = int(os.environ['KERNEL_SIZE'])\n")
    assert_same(write(tmp_path / "late.py", code, "\n", IMPORTS, STORE))


def test_only_what_a_kernel_needs_matters(tmp_path):
    write(tmp_path / "broken.py", "this is not Python (\n")
    host_code = r'''
        """Host code of every kind."""
        import absent.module as other, torch
        from broken import anything
        from absent import *
        try:
            import apex
            import math
        except* (ImportError, OSError) as error:
            raise SystemExit(f"{error!r:>{10}} {'{'} {f'{1}'}") from None
        SIZE = int(math.pi)
        type Pair[T] = tuple[T, T]
        @torch.compile(mode="max")
        class Layer[T: (int, str)](torch.nn.Module, metaclass=other.Meta):
            SIZE = 9
            async def forward(self, /, *rest: *Pair, key=lambda: (yield), **more) -> "T":
                async with a as (b, c), d:
                    return [await x async for x in y if (z := x)] @ {*b, 1j, b"\N{DASH}" rb'\''}
        match other.kind, 1:
            case [first, {"key": None, **others}] | Layer(size=first) if first > 0: print(first)
            case _: pass
        with (open("a") as file, open("b")): data = file.read()
        def forever():
            while True: pass
        slow = forever()
        huge = [[0] * 10**9, "x" * 10**12, 10**100]
        kernel[(1,)](torch.empty(1))
        if __name__ == "__main__":
            SIZE = 0
        '''
    path = write(tmp_path / "noisy.py", IMPORTS, STORE, host_code)
    noisy = emit(path).stdout
    assert noisy == emit(write(path, IMPORTS, STORE, "SIZE = 3")).stdout


DOUBTS = {
    "import numpy as np\nSIZE = np.prod([2, 3])": (2, "'numpy.prod'"),
    "from settings import SIZE": (1, "'settings.SIZE'"),
    "from settings import *": (1, "the names that 'settings' exports"),
    "import torch\nSIZE = 1\nif torch.rand(1) > 0.5:\n    SIZE = 2": (3, "'torch.rand'"),
    "try:\n    import apex\n    SIZE = 1\nexcept ImportError:\n    SIZE = 2": (2, "whether 'apex' can be imported"),
    "SIZE = 1\ndef setup():\n    global SIZE\n    SIZE = eval('2')\ndef main():\n    setup()\nmain()": (4, "'eval'"),
    "sizes = [1]\nsame = sizes\nsame.insert(0, input())\nSIZE = sizes[0]": (3, "'input'"),
    "table = {'a': [1]}\ndef fill(t):\n    t['a'][0] = hash('a')\nfill(table)\nSIZE = table['a'][0]": (3, "'hash'"),
    "rows = [[1]]\nfor row in rows:\n    row[0] = id(row)\nSIZE = rows[0][0]": (3, "'id'"),
    "T = [1]\ndef fill(t):\n    t[0] = id(t)\ndef main():\n    fill(T)\nmain()\nSIZE = T[0]": (3, "'id'"),
    "sizes = [1]\npush = sizes.append\npush(input())\nSIZE = sizes[-1]": (3, "'input'"),
    "T = [1]\nHOOKS = [lambda: T.append(ascii(1))]\nHOOKS[0]()\nSIZE = T[-1]": (2, "'ascii'"),
    "SIZE = 1\nglobals()['SIZE'] = 7": (2, "'globals'"),
    "import heapq\nT = [3]\nheapq.heappush(T, 1)\nSIZE = T[0]": (3, "heappush"),
    "from bisect import insort\nT = [3]\ninsort(T, 1)\nSIZE = T[0]": (1, "insort"),
    "SIZE = 1\nvars().update(SIZE=7)": (2, "'vars'"),
    "SIZE = 1\nwith open('f') as file:\n    SIZE = 2": (2, "'with'"),
    "SIZE = 1\nmatch 2:\n    case SIZE: pass": (2, "'match'"),
    "SIZE = list({8, 1})[0]": (1, "the order of the items of a set"),
    "class Point:\n    x = 1\nSIZE = Point().x": (3, "a call of this class"),
    "SIZE = 0\nwhile True: SIZE += 1": (2, "too many steps"),
    "SIZE = sum([0.1] * 10)": (1, "depends on Python's version"),
    "big = 1000\nSIZE = big is 1000": (2, "is the other or only equal to it"),
    "SIZE = len('a\\u2003b'.split())": (1, "outside ASCII"),
    "SIZE = b'a'[0]": (1, "a bytes or template literal"),
    "SIZE = sorted([2.0, float('nan'), 1.0])[0]": (1, "the order of NaNs"),
    "from numpy import *\nSIZE = max(2, 0)": (1, "the names that 'numpy' exports"),
    "import math\nmath.pi = 3\nSIZE = math.pi": (2, "this assignment"),
    "def load():\n    import apex\ntry:\n    load()\n    SIZE = 1\nexcept ImportError:\n    SIZE = 2": (
        2,
        "'apex' can be",
    ),
    "T = [1]\nclass Log(dict):\n    def grow(): T.append(2)\ngrow = Log.grow\ngrow()\nSIZE = T[-1]": (2, "'Log'"),
}


@pytest.mark.parametrize("code", DOUBTS, ids=[reason for _, reason in DOUBTS.values()])
def test_name_that_needs_python_is_an_error_with_its_line(tmp_path, code):
    line, reason = DOUBTS[code]
    path = write(tmp_path / "doubt.py", code + "\n", IMPORTS, STORE)
    first, *rest = emit(path, status=1).stderr.splitlines()
    assert first.startswith(f"{path}:{line}:")
    assert "error: only Python could resolve" in first
    assert reason in first
    assert "note: 'SIZE' depends on this" in rest
    assert rest[-2].strip() == "tl.store(out, SIZE)"


def test_local_without_a_value_is_not_the_global_of_its_name(tmp_path):
    kernel = "@triton.jit\ndef kernel(out, ON: tl.constexpr):\n    if ON:\n        n = 2\n    tl.store(out, n)\n"
    path = write(tmp_path / "plain.py", IMPORTS, "n = 7\n", kernel)
    assert_same(path, "*fp32, True")
    assert "'n' has no value here" in emit(path, "*fp32, False", status=1).stderr
    assert_same(write(tmp_path / "boxed.py", IMPORTS, "n = tl.constexpr(7)\n", kernel), "*fp32, False")


def test_kernel_may_depend_on_the_target(tmp_path):
    source = "target = triton.runtime.driver.active.get_current_target()\n"
    source += "SIZE = {'cuda': 11, 'cpu': 22}.get(target.backend) or {'gfx90a': 33}[target.arch]\n"
    path = write(tmp_path / "targets.py", IMPORTS, source, STORE)
    for target, size in [("sm_80", 11), ("cpu", 22), ("gfx90a", 33)]:
        expected = write(tmp_path / "other/targets.py", IMPORTS, f"\nSIZE = {size}\n", STORE)
        assert emit(path, target=target).stdout == emit(expected, target=target).stdout.replace("other/", "")


CLEAN = f'''{IMPORTS}
# Größe und 幅
SIZE = 2 + \\
    len("""a
b""")

@triton.jit
def kernel(out):
    """Stores a constant."""
    for step in range(2):
        total = (SIZE +
            step)
        tl.store(out + step, total)
'''

VARIANTS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no last line end": str.rstrip,
    "non-ASCII names": lambda text: text.replace("SIZE", "GRÖSSE").replace("total", "合計"),
    "cookie and form feed": lambda text: "#!/usr/bin/env python\n# -*- coding: utf-8 -*-\n\f\n" + text,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_as_other_editors_save_it(tmp_path, variant):
    def code(text):
        (tmp_path / "saved.py").write_bytes(text.encode())
        return emit(tmp_path / "saved.py", kind="asm", target="cpu").stdout

    assert code(CLEAN) == code(VARIANTS[variant](CLEAN))
    assert_same(tmp_path / "saved.py")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not Python source in UTF-8"),
        (CLEAN.replace("range(2):", "range(2)").encode(), "bad.py:12:25: error: invalid syntax: expected ':'"),
        (b"", "has no kernel 'kernel'; it defines no jit function"),
        (CLEAN.replace("@triton", "import other\n@other.wrap\n@triton").encode(), "could resolve 'other.wrap'"),
    ],
    ids=["UTF-16", "syntax", "empty", "decorator"],
)
def test_file_that_cannot_be_used_says_why(tmp_path, content, message):
    (tmp_path / "bad.py").write_bytes(content)
    assert message in emit(tmp_path / "bad.py", status=1).stderr
