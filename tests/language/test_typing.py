"""Promotion, constants, and what is known at compile time."""

import math

import pytest
import torch
from running import check, kernel_of

import tegula
import tegula.language as tl

SHORT = {"b": "int1", "i8": "int8", "u8": "uint8", "i32": "int32", "u32": "uint32", "i64": "int64", "u64": "uint64"}
SHORT |= {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "e4": "float8e4nv",
    "e5": "float8e5",
}

TYPES = """
f16 + bf16: f16       | bf16 * bf16: bf16    | bf16 + i32: f32        | f16 - i64: f16        | f32 * f64: f64
e4 + e5: f16          | i8 + i8: i8          | b + b: b               | i32 + u32: u32        | u32 + i64: i64
i8 + u8: u8           | i8 + 3: i8           | i32 + 1.5: f32         | f16 * 0.5: f16        | b + 1: i32
f16 / f16: f32        | bf16 % bf16: f32     | i64 / i64: f32         | f16 / 2: f32          | u8 // 3: u8
2 - u8: u8            | i8 << i32: i32       | f16 > 0.1: b           | -u8: u8               | ~i8: i8
tl.maximum(f16, 0.0): f32     | tl.maximum(i8, 0): i32        | tl.minimum(bf16, bf16): f32   | min(f16, f16): f16
tl.where(b, f16, 0.0): f16    | tl.where(b, 1, 2.0): f32      | tl.sum(f16): f16              | tl.sum(bf16): bf16
tl.sum(b): u32                | tl.sum(i8): i32               | tl.sum(i8, dtype=tl.int64): i64 | tl.max(f16): f32
tl.max(u8): i32               | tl.max(f16, 0, True)[0]: f16  | tl.argmin(f64, 0): i32        | tl.cumsum(bf16): f32
tl.cumsum(f16): f16           | tl.to_tensor(2**31): u32      | tl.to_tensor(-2**31 - 1): i64 | tl.to_tensor(2**63): u64
tl.to_tensor(1e300): f64      | tl.to_tensor(True): b         | tl.cdiv(7, 2): i32            | tl.fma(f16, f16, 1): f16
"""


@pytest.mark.parametrize("case", [case.strip() for line in TYPES.strip().split("\n") for case in line.split("|")])
def test_result_type(host, case):
    expression, expected = case.split(": ")
    lines = [f"{name} = tl.load(p + tl.arange(0, 4)).to(tl.{dtype})" for name, dtype in SHORT.items()]
    lines += [f"result = {expression}", f"tl.static_assert(result.dtype == tl.{SHORT[expected]}, result.dtype)"]
    kernel_of(["p"], "\n".join(lines))[(1,)](torch.ones(4))


@pytest.mark.parametrize(
    "expression",
    [
        "-7 // 2", "-7 % 2", "7 % -2", "-7.5 // 2", "-7.5 % 2", "2 ** -1", "-2 ** 2", "2 ** 3 ** 2", "(1 << 100) >> 98",
        "~5 & 0xF_F ^ 0b11 | 0o7", "True + True", "True & False", "7 / 2", "1e3", ".5e-1", "1 < 2 < 2", "1 != 2 == 2",
        "0 or 3", "2 and 0", "not ()", "3 in (1, 2, 3)", "'b' not in 'abc'", "None is None", "1 if () else 2",
        "min(3, 1.5, 2)", "max((1, 5))", "abs(-3)", "int(-2.7)", "int('12')", "float('-inf')", "bool('a')",
        "len([1, 2] * 3)", "(1, 2, 3)[::-1]", "(1, 2, 3)[-1]", "(*(1, 2), 3) + (4,)",
        "[i * j for i in range(4) if i for j in (1, 2)]",
        "tuple(i for i in (1, 2))", "sum(range(5))", "'a' \"b\" + '\\x41\\n\\u00e9\\101'", "r'\\n'",
        "'ab'.upper()", "'%d' % 3",
        "f'{1 + 1}{{}}{2.5:>6.2f}{\"a\"!r}{1 + 2 = }'", "f'{0.1} {1e16} {1e-5} {100.0} {(1,)} {None}'", "{'a': 1}['a']",
        "math.log(2) * math.pi", "tegula.cdiv(9, 4)", "tegula.next_power_of_2(17)", "(5).bit_length()", "divmod(7, 2)",
        "getattr(tl, f'uint{8 * 2}').primitive_bitwidth", "tl.float16.fp_mantissa_width", "tl.int8.get_int_min_value()",
        "isinstance(3, int)", "hasattr(tl, 'nothing')", "str(tl.pointer_type(tl.bfloat16))",
        "2 ** 53 + 1 > 2.0 ** 53", "(2 ** 53 + 1) / 3", "1 / (3 ** 70)", "-0.0 // 1", "1 // 0.1", "max(range(4))",
        "min('ba')", "max({1: 5, 2: 4}.values())", "not range(0)", "tl.float64.exponent_bias", "tl.int8.name",
    ],
)  # fmt: skip
def test_constants_follow_python(host, expression):
    seen = []
    kernel_of([], f"record({expression})", record=seen.append, math=math)[(1,)]()
    assert repr(seen) == repr([eval(expression, {"math": math, "tl": tl, "tegula": tegula})])


def test_run_time_arithmetic_follows_c(device):
    x = torch.tensor([-7, 7, -8, 1], dtype=torch.int32)
    check(device, "x // 2 * 10 + x % 2", torch.tensor([-31, 31, -40, 1]), x=x)
    check(device, "x.to(tl.uint32) >> 28", torch.tensor([15, 0, 15, 0]), x=x)
    check(device, "x.to(tl.uint32) > 7", torch.tensor([True, False, True, False]), x=x)


def test_assignment_ends_constness(host):
    check(host, "x = -7\nx // 2", -3)
    check(host, "x: tl.constexpr = -7\nx // 2", -4)


def test_a_constant_keeps_the_precision_of_the_other_operand(host):
    check(host, "x * 0.1", torch.tensor(0.1, dtype=torch.float64), x=torch.tensor(1.0, dtype=torch.float64))


def test_negation_flips_the_sign_of_zero(host):
    check(host, "1 / -x", -math.inf, x=torch.tensor(0.0))


def test_known_values_fold_where_a_constant_is_needed(host):
    check(host, "size = tl.cdiv(13, 4) * n\ntl.arange(0, size) + n.to(tl.int64)", [1, 2, 3, 4], n=1)


def test_casts(device):
    x = torch.tensor([-2.75, 0.0, 0.3, 1000.0])
    check(device, "x.to(tl.int16)", x.short(), x=x)
    check(device, "x.to(tl.int1)", x != 0, x=x)
    check(device, "x.to(tl.float8e4nv).to(tl.float32)", [-2.75, 0.0, 0.3125, 448.0], x=x)
    check(device, "x.to(tl.float8e5, fp_downcast_rounding='rtz').to(tl.float32)", [-2.5, 0.0, 0.25, 896.0], x=x)
    check(device, "(x / 2).to(tl.float8e4b15).to(tl.float32)", [-1.375, 0.0, 0.15625, 1.75], x=x)
    check(device, "x.to(tl.int32, bitcast=True)", x.view(torch.int32), x=x)
