"""Past a limit comes a clear error, under a cap on memory and time. Below it, a kernel compiles."""

import resource

import pytest
from command_testing import IMPORTS, emit, needs_command, write

pytestmark = needs_command

HELPERS = """
    @triton.jit
    def forever(x):
        return forever(x) + 1

    @triton.jit
    def fan(DEPTH: tl.constexpr):
        if DEPTH > 0:
            fan(DEPTH - 1)
            fan(DEPTH - 1)

    @triton.jit
    def loops(x, n, DEPTH: tl.constexpr):
        if DEPTH > 0:
            for _ in range(n):
                x = loops(x, n, DEPTH - 1) + 1
        return x

    @triton.jit
    def kernel(p, n):
        i = tl.arange(0, 128)
        x = tl.load(p + i)
    """


def compile_capped(folder, body, kind="ir", stack=8 << 20, status=0, target="sm_90"):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))

    path = write(folder / "large.py", IMPORTS, HELPERS)
    with path.open("a") as file:
        file.writelines(f"    {line}\n" for line in [*body.splitlines(), "tl.store(p + i, x)"])
    return emit(path, "*fp32, i32", kind, target, status=status, preexec_fn=cap)


def repeated(count, statement):
    return f"for j in tl.static_range({count}):\n    {statement}"


EXCESSES = {
    "source": ("#" * (8 << 20), "the source is longer than 8 MiB"),
    "brackets": ("x = " + "(" * 100_000 + "x" + ")" * 100_000, "nested too deeply"),
    "signs": ("x = " + "-" * 100_000 + "x", "nested too deeply"),
    "f-strings": ("x = " + "f'{" * 1000 + "x" + "}'" * 1000, "never closed"),
    "blocks": ("".join(" " * depth + "if n:\n" for depth in range(1000)) + " " * 1000 + "pass", "nested too deeply"),
    "operators": ("x = x" + " + x" * 100_000, "chains over 3000 operations"),
    "attributes": ("x = x" + ".T" * 100_000, "chains over 3000 operations"),
    "recursion": ("x = forever(x)", "calls are nested over 128 deep"),
    "fan": ("fan(100)", "takes over 4194304 steps"),
    "unrolling": (repeated(10**9, "x += 1"), "1000000000 iterations are too many to unroll"),
    "nested unrolling": (repeated(60_000, "for k in tl.static_range(60000): pass"), "takes over 4194304 steps"),
    "operations": (repeated(60_000, "for k in tl.static_range(100): x = x * x"), "over 262144 operations"),
    "loops": ("x = loops(x, n, 17)", "loops are nested over 16 deep"),
    "early exits": ("".join(f"if n == {j}: return\n" for j in range(1000)), "nested over 512 deep"),
    "long tuple": ("t = (x,)\n" + repeated(100, "t = t + t"), "cannot have over 65536 items"),
    "repeated tuple": ("t = (x,) * 60000 * 60000", "cannot have over 65536 items"),
    "deep tuple": ("t = ()\n" + repeated(60_000, "t = (t,)"), "nested over 64 deep"),
    "wide tuple": ("t = ()\n" + repeated(60, "t = (t, t)"), "cannot have over 65536 items"),
    "long string": ("t = 'a'\n" + repeated(100, "t = f'{t}{t}'"), "takes over 4194304 steps"),
    "integer": ("x = x + 2 ** 2 ** 40", "does not fit in 128 bits"),
    "power": ("x = x + pow(10, 10**9)", "does not fit in 128 bits"),
    "stages": ("for j in tl.range(n, num_stages=10**6): x += 1", "num_stages must be at most 1024"),
    "tile": ("x = tl.zeros((2048, 1024), tl.int8)", "exceeds the limit of 1048576 elements"),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_past_a_limit(tmp_path, name):
    body, message = EXCESSES[name]
    error = compile_capped(tmp_path, body, status=1).stderr
    assert error.startswith(f"{tmp_path}/large.py:")
    assert message in error
    assert len(error) < 10_000


def test_code_of_one_thread_is_limited(tmp_path):
    body = "y = tl.load(p + tl.arange(0, 1 << 20))\n" + repeated(500, "y = y * y + 1") + "\nx += tl.sum(y)"
    assert "gives each thread over 2097152 operations" in compile_capped(tmp_path, body, "asm", status=1).stderr


def test_small_stack_is_an_error_too(tmp_path):
    assert "nested too deeply" in compile_capped(tmp_path, "x = x" + " + x" * 2900, stack=256 << 10, status=1).stderr


LARGE = {
    "operators": "x = x" + " + x" * 2900,
    "loops": "x = loops(x, n, 16)",
    "early exits": "".join(f"if n == {j}: return\nx *= x\n" for j in range(500)),
    "chain of indices": repeated(5000, "i = (i * n + 1) // 3"),
}


@pytest.mark.parametrize("name", LARGE)
def test_just_below_the_limits(tmp_path, name):
    assert "st.global" in compile_capped(tmp_path, LARGE[name], "asm").stdout


def masked(count, statement):
    return "m = i < n\n" + repeated(count, statement) + "\nx = tl.load(p + i + 128, m)"


# Each step uses the last one's result twice, so there are 2 ** 32 paths or more from the access to the first.
SHARED = {
    "loaded masks": masked(32, "m &= m & (tl.load(p + i + j, m) > 0)"),
    "computed masks": masked(40, "m = (m & (i != j)) & (m & (i + j < n))"),
    "chosen offsets": repeated(40, "i = tl.where(i > n + j, i - 1, i + j)"),
}


@pytest.mark.parametrize("checks", ["0", "1"])
@pytest.mark.parametrize("architecture", ["sm_90", "gfx942", "cpu"])
@pytest.mark.parametrize("name", SHARED)
def test_shared_values_are_visited_once(tmp_path, monkeypatch, name, architecture, checks):
    monkeypatch.setenv("TEGULA_CHECK", checks)
    assert "kernel" in compile_capped(tmp_path, SHARED[name], "asm", target=architecture).stdout


@pytest.mark.parametrize(
    "code",
    [
        "SIZE = []\nfor _ in range(60000): SIZE = [SIZE]",
        "SIZE = []\nSIZE.append(SIZE)",
        "a, b = [], []\na.append(a)\nb.append(b)\nSIZE = a == b",
        "SIZE = 'a'\nwhile True: SIZE += SIZE",
        "def f(n): return f(n) + f(n)\nSIZE = f(0)",
        "from cycle import SIZE",
    ],
)
def test_host_code_is_bounded_too(tmp_path, code):
    path = write(tmp_path / "cycle.py", IMPORTS, code, "\n@triton.jit\ndef kernel(out): tl.store(out, SIZE)\n")
    assert emit(path, status=1).stderr.startswith(f"{path}:")
