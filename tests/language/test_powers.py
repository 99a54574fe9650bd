"""`**` on tensors."""

import pytest
import torch
from running import check

BASES = torch.tensor([-3, -2, -1, 0, 1, 2, 3, 7])[:, None]


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
def test_powers_of_integers_wrap_and_truncate(device, dtype):
    x, e = BASES.to(dtype), torch.tensor([-3, -2, 0, 1, 2, 5, 33, 127], dtype=dtype)
    check(device, "x ** e", x**e, x=x, e=e)
    check(device, "2 ** e + x ** 5 + x ** 0", 2**e + x**5 + 1, x=x, e=e)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-3), (torch.float32, 1e-6), (torch.float64, 1e-14)])
def test_powers_of_floats(device, dtype, tolerance):
    x, e = (BASES * 0.75).to(dtype), torch.tensor([-2, -0.5, 0, 0.5, 1, 3, 4.25, torch.inf], dtype=dtype)
    check(device, "x ** e", (x.double() ** e.double()).to(dtype), tolerance=tolerance, x=x, e=e)


@pytest.mark.parametrize("exponent", [0, 1, 2, 2.0, 3, 4, 5, -1, 0.25])
def test_a_constant_exponent(device, exponent):
    x = torch.tensor([-2.5, -0.0, 0.3, 7, torch.inf, torch.nan])
    check(device, f"x ** {exponent}", (x.double() ** exponent).float(), tolerance=1e-6, x=x)


def test_a_square_is_a_product(device):
    x = torch.randn(64)
    check(device, "x ** 2", x * x, x=x)


def test_an_integer_exponent_is_not_rounded_to_a_narrow_base(device):
    check(device, "x ** n", -torch.ones(2, dtype=torch.float16), x=-torch.ones(2, dtype=torch.float16), n=2049)


def test_a_constant_to_the_power_of_an_index(device):
    check(device, "s = 0.0\nfor i in range(n):\n    s += 0.5**i\ns", 1.875, tolerance=1e-6, n=4)
