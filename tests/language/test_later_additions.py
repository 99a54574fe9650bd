"""What Triton added after 3.6."""

import pytest
import torch
from running import check, define, kernel_of

import tegula
from tegula.errors import ArgumentError, KernelFault
from tegula.tools.tensor_descriptor import TensorDescriptor

X = torch.tensor([[5, -1, 3, 9], [0, 7, -4, 2]], dtype=torch.int32)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("tl.squeeze(tl.unsqueeze(x, 1), 1)", X),
        ("tl.cat(x, -x, dim=1)", torch.cat([X, -X], 1)),
        ("tl.topk(x, 2, descending=False)", X.topk(2, largest=False).values),
        ("tl.clamp(x, 0, 4)", X.clamp(0, 4)),
        ("y: tl.tensor\n(y := x + 1) * y", (X + 1) ** 2),
        ("(0 < x < 6).to(tl.int32)", ((X > 0) & (X < 6)).int()),
        ("[a * b for a, b in ((x, 2), (x, x))][1]", X * X),
        ("tl.full(x.shape, 1.75, tl.float8e4nv).to(tl.float32)", torch.full(X.shape, 1.75)),
        ("tl.expect_zero(x, x == 0)", X),
    ],
)
def test_expressions(host, body, expected):
    check("cpu", body, expected, x=X)


def test_expect_zero_is_checked_when_debugging(host):
    kernel = kernel_of(["x"], "tl.expect_zero(tl.load(x), True)")
    kernel[(1,)](torch.zeros(1), debug=True)
    with pytest.raises(KernelFault, match="expect_zero"):
        kernel[(1,)](torch.ones(1), debug=True)


def test_aggregates_inherit_and_define_operators(host):
    source = """
@tegula.aggregate
class Point:
    x: tl.tensor

@tegula.aggregate
class Weighted(Point):
    weight: tl.constexpr = 3

    @tegula.jit
    def __add__(self, other):
        return tl.aggregate_replace(self, x=self.x + other.x * other.weight)

@tegula.jit
def kernel(x, *, weight):
    return (Weighted(x) + Weighted(x, weight)).x
"""
    check("cpu", "f(x, weight=5)", X * 6, {"f": define(source)}, x=X)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.float16, torch.float32, torch.int64], ids=str)
def test_atomic_load_and_store(device, dtype):
    x, out = (torch.arange(64) % 5).to(device, dtype), torch.ones(64, dtype=dtype, device=device)
    before = x.clone()
    body = """
        i = tl.arange(0, 64)
        tl.atomic_store(out + i, tl.atomic_load(x + i, i < 50, sem="relaxed"), i < 47, scope="sys")
    """
    kernel_of(["out", "x: tl.const"], body)[(1,)](out, x)
    assert torch.equal(x, before)
    assert out.tolist() == x[:47].tolist() + [1] * 17


def test_atomic_poll_waits_for_another_program(device):
    turn, sums = torch.zeros(1, dtype=torch.int32, device=device), torch.zeros(9, dtype=torch.int32, device=device)
    body = """
        p = tl.program_id(0)
        seen = tl.atomic_poll(turn, p)
        tl.store(sums + p + 1, tl.load(sums + p) + p + seen)
        turn.atomic_store(p + 1)
    """
    kernel_of(["turn", "sums"], body)[(8,)](turn, sums)
    assert sums.tolist() == [p * (p + 1) // 2 for p in range(9)]


def test_atomic_poll_gives_up():
    kernel = kernel_of(["flag"], "tl.store(flag + 1, tl.atomic_poll(flag, 1, timeout_ns=1000))")
    assert "%globaltimer" in tegula.compile(tegula.compiler.ASTSource(kernel, {"flag": "*i32"}), "sm_90").asm["ptx"]
    if torch.cuda.is_available() and not torch.version.hip:
        flag = torch.tensor([0, 5], dtype=torch.int32, device="cuda")
        kernel[(1,)](flag)
        assert flag.tolist() == [0, 0]


def test_descriptors_round_to_tf32_inside_tuples(device):
    step = 2.0**-10
    x = torch.tensor([1 + step / 2, 1 + 1.5 * step, -1 - 0.75 * step, float("nan")], device=device)
    out = torch.zeros(8, device=device)
    pair = tuple(TensorDescriptor.from_tensor(x, [4], round_f32_to_tf32=rounds) for rounds in (True, False))
    body = "tl.store(out + tl.arange(0, 8), tl.cat(pair[0].load([0]), pair[1].load([0])))"
    kernel = kernel_of(["out", "pair"], body)
    kernel[(1,)](out, pair)
    expected = torch.tensor([1, 1 + 2 * step, -1 - step, float("nan"), *x.tolist()])
    torch.testing.assert_close(out.cpu(), expected, rtol=0, atol=0, equal_nan=True)
    with pytest.raises(ArgumentError, match="needs a descriptor of fp32"):
        kernel[(1,)](out, (TensorDescriptor.from_tensor(x.half(), [4], round_f32_to_tf32=True),) * 2)


def test_the_autotuner_tells_its_listener(host):
    heard = []
    kernel = kernel_of(["x", "B: tl.constexpr"], "tl.store(x + tl.arange(0, B), 1)")
    with tegula.knobs.autotuning.scope():
        tegula.knobs.autotuning.listener = lambda **facts: heard.append(facts)
        for _ in range(2):
            tuner = tegula.autotune([tegula.Config({"B": size}) for size in (2, 4)], key=[])(kernel)
            tuner[(1,)](torch.zeros(4))
    assert [(facts["cache_hit"], facts["duration"] is None) for facts in heard] == [(False, False), (True, True)]
    assert (heard[1]["fn"], heard[1]["best_config"]) == (kernel, tuner.best_config)
