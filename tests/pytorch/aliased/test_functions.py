"""The kernels that Inductor generates."""

import pytest
import torch
from against_eager import assert_matches_eager
from functions import CASES, SLOW_CASES
from torch._inductor.graph import GraphLowering

import tegula

ALL_CASES = [pytest.param(case, id=name) for name, case in CASES.items()]
ALL_CASES += [pytest.param(case, id=name, marks=pytest.mark.slow) for name, case in SLOW_CASES.items()]


@pytest.fixture
def left_to_aten(monkeypatch):
    """The lines of Inductor's programs that call PyTorch's own kernels."""
    calls = []

    def read(program):
        lines = [line for line in program.splitlines() if not line.lstrip().startswith("#")]
        calls.extend(line for line in lines if "torch.ops.aten." in line or "extern_kernels." in line)

    monkeypatch.setattr(GraphLowering, "save_output_code", staticmethod(read))
    return calls


@pytest.mark.parametrize("case", ALL_CASES)
def test_function(case, device, launched, left_to_aten):
    inputs = [make().to(device) for make in case.inputs]
    inputs = [x.requires_grad_(case.backward and x.is_floating_point()) for x in inputs]
    assert_matches_eager(case.function, *inputs, tolerance=case.tolerance, options=case.options)
    assert launched and not left_to_aten


def test_dynamic_shapes_share_their_kernels(device, launched):
    def function(x, row):
        return (x * row).softmax(1).T.reshape(-1)[1:] + x.size(0)

    compiled = torch.compile(function, dynamic=True, fullgraph=True)
    for rows, columns in [(5, 33), (17, 48), (3, 61)]:
        x, row = (torch.randn(shape, device=device, requires_grad=True) for shape in [(rows, columns), (columns,)])
        assert_matches_eager(function, x, row, compiled=compiled)
    assert len(launched) == 3 * len(set(launched)) > 0


def test_random_numbers_follow_the_seed_and_their_distributions(device, launched):
    @torch.compile(fullgraph=True)
    def draw(x):
        dropped = torch.nn.functional.dropout(x, 0.25)
        return torch.rand_like(x), torch.randn_like(x), torch.randint_like(x, 3, 7), dropped

    def draw_with(seed):
        torch.manual_seed(seed)
        return torch.stack(draw(torch.ones(20000, device=device))).cpu()

    numbers = draw_with(1)
    assert launched and torch.equal(numbers, draw_with(1)) and not torch.equal(numbers, draw_with(2))
    torch.testing.assert_close(numbers.mean(1), torch.tensor([0.5, 0, 4.5, 1]), rtol=0, atol=0.03)
    torch.testing.assert_close(numbers.var(1), torch.tensor([1 / 12, 1, 1.25, 1 / 3]), rtol=0.05, atol=0)


def test_index_out_of_bounds_fails_its_assert():
    """On a GPU that ends the process's use of the device; see test_programs.py."""
    lookup = torch.compile(lambda x, i: x[i] + 1)
    x = torch.arange(10.0)
    assert lookup(x, torch.tensor([9, -10])).tolist() == [10, 1]
    with pytest.raises(tegula.errors.KernelFault, match="index out of bounds"):
        lookup(x, torch.tensor([3, 10]))
