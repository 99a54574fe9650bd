"""Inline PTX that branches, or reaches memory, on every target."""

import math

import pytest
import torch
from running import check, kernel_of

import tegula
from tegula.errors import UnsupportedError

N = 256  # No thread holds a copy of another's element, which it would run the code for too.


def run(device, code, constraints, operands, results=1, pure=False, **arrays):
    """The operands may use `i`, the element's number. Returns the int32 results, and then the arrays."""
    arrays = {name: array.to(device, copy=True) for name, array in arrays.items()}
    out = torch.zeros(results, N, dtype=torch.int32, device=device)
    body = f"""
        i = tl.arange(0, {N})
        got = tl.inline_asm_elementwise({code!r}, {constraints!r}, [{operands}], (tl.int32,) * {results}, {pure}, 1)
        for k in tl.static_range({results}):
            tl.store(out + k * {N} + i, got[k])
    """
    kernel_of(["out", *arrays], body)[(1,)](out, *arrays.values())
    return [tensor.tolist() for tensor in (*out, *arrays.values())]


def numbers(count=N, dtype=torch.int32):
    return torch.randint(-100, 100, (count,)).to(dtype)


@pytest.mark.parametrize(
    ("load", "dtype"),
    [
        ("ld.acquire.gpu.global.u32", torch.int32),
        ("ld.volatile.b32", torch.int32),
        ("ld.global.nc.L1::no_allocate.s8", torch.int8),
        ("ld.global.cg.u8", torch.uint8),
        ("ld.relaxed.sys.global.s16", torch.int16),
    ],
)
def test_loads_fill_the_register(device, load, dtype):
    x = numbers(N + 4, dtype)
    got, _ = run(device, f"{load} $0, [ $1 + {4 * x.element_size()} ];", "=r,l", "x + i", x=x)
    assert got == x[4:].tolist()


def test_a_branch_skips_a_vector_load(device):
    code = """{ .reg .pred %p; mov.b32 $0, 7; mov.b32 $1, 8; setp.eq.s32 %p, $3, 1; @!%p bra end;
        ld.global.v2.b32 {$0, $1}, [$2]; end: }"""
    x = numbers(20)
    first, second, _ = run(device, code, "=r,=r,l,r", "x + 2 * i, (i < 10).to(tl.int32)", 2, x=x)
    assert (first, second) == (x[::2].tolist() + [7] * (N - 10), x[1::2].tolist() + [8] * (N - 10))


def test_a_tied_operand_is_the_default_of_a_guarded_load(device):
    code = "{ .reg .pred p; setp.lt.s32 p, $3, 10; @p ld.global.b32 $0, [$2]; add.s32 $1, $1, 1; }"
    x = numbers(10)
    got, _ = run(device, code, "=r,0,l,r", "i + 1000, x + i, i", x=x)
    assert got == [*(x + 1).tolist(), *range(1011, 1001 + N)]


def test_registers_belong_to_their_braces(device):
    code = """{ .reg .b32 t, %r<2>; mov.b32 t, $1; mov.b32 %r1, 5;
        { .reg .b32 t; .reg .b32 %r<2>; mov.b32 t, 100; mov.b32 %r1, 7; add.s32 $0, t, %r1; }
        add.s32 t, t, %r1; add.s32 $0, $0, t; }"""
    assert run(device, code, "=&r,r", "i", pure=True) == [[112 + i for i in range(N)]]


def test_a_guarded_store_needs_no_result(device):
    code = "{ .reg .pred p; setp.ne.b32 p, $3, 0; fence.sc.sys; @p st.release.gpu.global.v2.b32 [$1+-8], {$2, $3}; }"
    _, x = run(device, code, "=r,l,r,r", "x + 2 + 2 * i, i, i % 2", x=torch.full((2 * N,), 9, dtype=torch.int32))
    assert x == [value for i in range(N) for value in ((i, 1) if i % 2 else (9, 9))]


def test_a_load_that_is_called_pure_still_follows_a_store(device):
    body = f"""
        at = x + tl.arange(0, {N})
        for _ in range(n):
            tl.store(at, 1 + tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [at], tl.int32, True, 1))
    """
    x = torch.zeros(N, dtype=torch.int32, device=device)
    kernel_of(["x", "n"], body)[(1,)](x, 3)
    assert x.tolist() == [3] * N


@pytest.mark.parametrize(
    ("instruction", "combine"),
    [
        ("atom.relaxed.gpu.global.add.u32 $0, [$1], $2", lambda old, new: old + new),
        ("atom.global.min.s32 $0, [$1], $2", min),
        ("atom.acq_rel.sys.max.u32 $0, [$1], $2", lambda old, new: old if old < 0 else max(old, new)),
        ("atom.global.xor.b32 $0, [$1], $2", lambda old, new: old ^ new),
        ("atom.global.exch.b32 $0, [$1], $2", lambda old, new: new),
        ("atom.global.sys.acquire.cas.b32 $0, [$1], 1, $2", lambda old, new: new if old == 1 else old),
    ],
)
def test_atomics(device, instruction, combine):
    before = numbers() // 25
    old, after = run(device, f"{instruction};", "=r,l,r", "x + i, i", x=before)
    assert (old, after) == (before.tolist(), [combine(value, i) for i, value in enumerate(before.tolist())])


def test_sums_of_floats_and_of_pairs(device):
    code = "red.global.add.f32 [$1], $3; red.global.add.noftz.f16x2 [$2], $4;"
    operands = "x + i % 2, y + i % 2 * 2, i.to(tl.float32), 0x40003C00"
    _, x, y = run(device, code, "=r,l,l,f,r", operands, x=torch.zeros(2), y=torch.zeros(4, dtype=torch.float16))
    assert (x, y) == ([sum(range(0, N, 2)), sum(range(1, N, 2))], [N // 2, N] * 2)


def test_each_element_leaves_a_loop_in_its_own_time(device):
    code = """{ .reg .pred p; .reg .b32 n, odd; mov.b32 n, $1; mov.b32 $0, 0;
        again${:uid}: setp.le.u32 p, n, 1; @p bra done; add.u32 $0, $0, 1;
        and.b32 odd, n, 1; setp.eq.u32 p, odd, 0; @p bra even; mad.lo.u32 n, n, 3, 1; bra again${:uid};
        even: shr.u32 n, n, 1; bra.uni again${:uid}; done: }"""

    def steps(n):
        return 0 if n <= 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    assert run(device, code, "=r,r", "i", pure=True) == [[steps(i) for i in range(N)]]


def test_a_program_waits_for_a_later_one(device):
    body = """
        if tl.program_id(0) == tl.num_programs(0) - 1:
            tl.store(data + 1, 41)
            tl.inline_asm_elementwise("bar.sync 0;", "=r", [], tl.int32, False, 1)
            tl.inline_asm_elementwise("st.release.gpu.u32 [$1], 1;", "=r,l", [data], tl.int32, False, 1)
        elif tl.program_id(0) == 0:
            tl.inline_asm_elementwise(
                "{ .reg .pred p; wait: ld.acquire.gpu.u32 $0, [$1]; setp.eq.u32 p, $0, 0; @p bra wait; }",
                "=r,l", [data], tl.int32, False, 1)
            tl.store(data + 2, tl.load(data + 1) + 1)
    """
    data = torch.zeros(3, dtype=torch.int32, device=device)
    kernel_of(["data"], body)[(40,)](data)
    assert data.tolist() == [1, 41, 42]


def test_signs_and_classes_of_floats(device):
    x, y = torch.tensor([-3.0, 2.0, -0.5, math.inf]), torch.tensor([1.0, -4.0, -8.0, -2.0])
    asm = "tl.inline_asm_elementwise({!r}, '=f,f,f', [x, y], tl.float32, True, 1)"
    code = "{ .reg .pred p; testp.finite.f32 p, $1; selp.f32 $0, $1, $2, p; }"
    check(device, asm.format(code), [-3.0, 2.0, -0.5, -2.0], x=x, y=y)
    if tegula.runtime.driver.active.get_current_target().arch != 80:
        check(device, asm.format("max.NaN.xorsign.abs.f32 $0, $1, $2;"), [-3.0, -4.0, 8.0, -math.inf], x=x, y=y)


@pytest.mark.parametrize(
    "code", ["ld.shared.b32 $0, [$1];", "atom.global.inc.u32 $0, [$1], 4;", "bra nowhere;", "ld.global.b32 $0, $1;"]
)
def test_other_forms_are_refused_by_name(host, code):
    with pytest.raises(UnsupportedError, match="runs only on an NVIDIA GPU"):
        run(host, code, "=r,l", "x + i", x=numbers())
