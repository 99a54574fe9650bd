"""Shapes, indexing, reductions, sorting, products and random numbers."""

import math

import pytest
import torch
from running import check, kernel_of

import tegula
import tegula.language as tl


def distinct(*shape):
    return (torch.randperm(math.prod(shape)) - 7).reshape(shape).float()


@pytest.mark.parametrize(
    "index",
    ["None", ":, None", "..., None", "1", "-1, :, 2", "k", ":, -k", "..., 1:7:2", "None, 1:, k, None, :3", "1, 2, k"],
)
def test_indexing(device, index):
    x = distinct(4, 4, 8)
    check(device, f"x[{index}]", eval(f"x[{index}]", {"x": x, "k": 3}), x=x, k=3)


SHAPINGS = {
    "x[:, ::-1]": lambda x: x.flip(1),
    "tl.flip(x, 0)": lambda x: x.flip(0),
    "x.T": lambda x: x.T,
    "x.reshape(2, -1, 4).permute(2, 0, 1)": lambda x: x.reshape(2, -1, 4).permute(2, 0, 1),
    "tl.ravel(x)": torch.ravel,
    "tl.expand_dims(x, (0, -1))": lambda x: x[None, :, :, None],
    "tl.squeeze(x.unsqueeze(1), 1)": lambda x: x,
    "tl.join(x, -x)": lambda x: torch.stack([x, -x], -1),
    "tl.split(x.reshape(4, 4, 2))[1]": lambda x: x[:, 1::2],
    "tl.interleave(x, -x)": lambda x: torch.stack([x, -x], -1).flatten(1),
    "tl.cat(x, x[:, :3], dim=1)": lambda x: torch.cat([x, x[:, :3]], 1),
    "tl.gather(x, x.to(tl.int32) & 3, 0)": lambda x: x.gather(0, x.long() & 3),
    "tl.sum(x, keep_dims=True)": lambda x: x.sum().reshape(1, 1),
    "x.min(-1, keep_dims=True)": lambda x: x.amin(-1, keepdim=True),
    "tl.argmax(x, None)": torch.argmax,
    "tl.argmax(tl.minimum(x, 5), 1)": lambda x: x.clamp(max=5).argmax(1),
    "tl.cumsum(x, 1, reverse=True)": lambda x: x.flip(1).cumsum(1).flip(1),
    "tl.histogram(tl.ravel(x).to(tl.int32), 8)": lambda x: torch.ones(8),
    "tl.sort(x)": lambda x: x.sort().values,
    "tl.sort(x[:3], 0, descending=True)": lambda x: x[:3].sort(0, descending=True).values,
    "tl.sort(x.to(tl.int8).to(tl.uint8))": lambda x: x.to(torch.int8).to(torch.uint8).sort().values,
    "tl.topk(x.to(tl.bfloat16), 3)": lambda x: x.topk(3).values,
    "tl.bitonic_merge(tl.cat(tl.sort(x), tl.sort(-x, 1, True), dim=1))": lambda x: torch.cat([x, -x], 1).sort().values,
    "tl.clamp(x, -2, 3)": lambda x: x.clamp(-2, 3),
}


@pytest.mark.parametrize("expression", SHAPINGS)
def test_tile_function(device, expression):
    x = distinct(4, 8)
    check(device, expression, SHAPINGS[expression](x), x=x)


def test_softmax_along_either_axis(host):
    x = torch.randn(4, 8)
    check(host, "tl.softmax(x)", x.softmax(0), tolerance=1e-6, x=x)
    check(host, "tl.softmax(x, 1)", x.softmax(1), tolerance=1e-6, x=x)


def test_nan_loses_in_max_and_sorts_last(device):
    x = torch.tensor([math.nan, -1.0, math.inf, -math.inf])
    check(device, "tl.argmax(x, 0) * 10 + tl.argmin(x, 0)", 23, x=x)
    check(device, "tl.sort(x)", x.sort().values, x=x)


@tegula.jit
def compose(scale1, shift1, scale2, shift2):
    return scale1 * scale2, shift1 * scale2 + shift2


def test_scan_of_a_tuple_with_a_combiner_that_does_not_commute(device):
    a, b = torch.randint(-1, 3, (16,)), torch.randint(-5, 5, (16,))
    state = [0]
    for scale, shift in zip(a.tolist(), b.tolist(), strict=True):
        state.append(state[-1] * scale + shift)
    check(device, "tl.associative_scan((a, b), 0, compose)[1]", state[1:], {"compose": compose}, a=a, b=b)


def test_dot_with_two_batch_axes(host):
    a, b = torch.randint(-9, 9, (2, 3, 4, 5)), torch.randint(0, 255, (2, 3, 5, 2))
    check(host, "tl.dot(a, b)", a @ b, a=a.to(torch.int8), b=b.to(torch.uint8))


def test_dot_scaled(device):
    codes, scale = torch.randint(0, 16, (16, 64)), torch.randint(125, 129, (16, 2))
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    decoded = magnitudes[codes & 7] * (1 - 2 * (codes >> 3)) * (2.0 ** (scale - 127)).repeat_interleave(32, 1)
    b = torch.randint(-3, 4, (64, 16)).float()
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).to(torch.uint8)
    body = "tl.dot_scaled(a, scale, 'e2m1', b.to(tl.float8e4nv), None, 'e4m3')"
    check(device, body, decoded @ b, a=packed, scale=scale.to(torch.uint8), b=b)


def test_dot_scaled_takes_every_scale(device):
    scale = torch.tensor([0, 1, 2, 100, 127, 200, 254, 255]).repeat(2)[:, None]
    a = torch.zeros(16, 32, dtype=torch.float64)
    a[:, 0] = 2.0 ** torch.where(scale[:, 0] < 127, 20, -20)
    expected = (a[:, :1] * torch.where(scale == 255, math.nan, 2.0 ** (scale.double() - 127))).expand(16, 16)
    body = "tl.dot_scaled(a, scale, 'bf16', b, None, 'bf16')"
    check(device, body, expected.float(), a=a.bfloat16(), scale=scale.to(torch.uint8), b=torch.ones(32, 16).bfloat16())


def test_philox_gives_the_published_bits(device):
    # The known answers of Random123, for a zero key and counter and for the digits of pi.
    check(device, "tl.randint(seed, tl.arange(0, 2))", [0x6627E8D5, 0xF8E4CCA4], seed=0)
    body = "tl.philox(seed, *[tl.full((), c, tl.uint32) for c in (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)])[3]"
    check(device, body, 0x24126EA1, seed=0x299F31D0_A4093822)
    body = "zero = tl.zeros((), tl.uint64)\ntl.philox(seed, zero, zero, zero, zero)[0]"
    check(device, body, 0x16554D9ECA36314C, seed=0)


def test_seeded_floats_are_those_of_triton(device):
    check(device, "tl.rand(seed, tl.arange(0, 2))", [0.77408016, 0.024562696], seed=42)
    check(device, "tl.randn(seed, tl.arange(0, 2))", [0.6606134, -1.5427135], tolerance=1e-6, seed=42)


def test_swizzle2d(host):
    body = "i, j = tl.swizzle2d(tl.arange(0, 3)[:, None], tl.arange(0, 2)[None, :], 3, 2, 2)\ni * 10 + j"
    check(host, body, [[0, 10], [1, 11], [20, 21]])


ASSEMBLY = [
    ("mov.f32 $0, $1;", "=r,r", "x", tl.float32, 1, lambda x: x),
    ("tanh.approx.f32 $0, $1;", "=f,f", "x", tl.float32, 1, torch.tanh),
    ("cvt.rmi.s32.f32 $0, $1; // floor", "=r,f", "x", tl.int32, 1, torch.floor),
    ("fma.rn.f16x2 $0, $1, $1, $1;", "=r,r", "x.to(tl.float16)", tl.float16, 2, lambda x: x * x + x),
    ("lop3.b32 $0, $1, 0xF0F0F0F, 0x10101010, 234;", "=r,r", "x.to(tl.int8)", tl.int8, 4, lambda x: x.int() & 15 | 16),
    ("prmt.b32 $0, $1, 0, 0x0123;", "=r,r", "x.to(tl.int8)", tl.int8, 4, lambda x: x.int().view(-1, 4).flip(1).ravel()),
    (
        "{ .reg .pred p; setp.gt.f32 p, $1, 0f3F800000; @p mov.f32 $0, $1; @!p ex2.approx.ftz.f32 $0, $1; }",
        "=f,f", "x", tl.float32, 1, lambda x: torch.where(x > 1, x, 2**x),
    ),
]  # fmt: skip


@pytest.mark.parametrize(("code", "constraints", "operand", "dtype", "pack", "reference"), ASSEMBLY)
def test_inline_ptx(target, code, constraints, operand, dtype, pack, reference):
    x = torch.arange(-512, 512) / 32
    body = f"tl.inline_asm_elementwise({code!r}, {constraints!r}, [{operand}], dtype, True, {pack})"
    check(target.device, body, reference(x).float(), {"dtype": dtype}, tolerance=2e-3, x=x)


MIRROR = "tl.inline_asm_elementwise('prmt.b32 $0, $1, 0, 0x0123;', '=r,r', [{}], tl.uint8, True, 4)"


def mirrored(x, pack=4):
    padded = torch.cat([x.flatten(), x.new_zeros(-x.numel() % pack)])
    return padded.reshape(-1, pack).flip(1).flatten()[: x.numel()].reshape(x.shape)


@pytest.mark.parametrize("shape", [(), (4,), (128,), (6,), (32, 2), (3, 12), (5, 6), (16, 64)], ids=str)
def test_a_pack_holds_neighbours_in_any_shape(device, shape):
    x = torch.randint(256, shape, dtype=torch.uint8)
    check(device, MIRROR.format("x"), mirrored(x), x=x)


def test_a_pack_lies_along_the_last_axis_once_neighbours_are_parted(device):
    x = torch.randint(256, (16, 8), dtype=torch.uint8)
    check(device, MIRROR.format("x.T.reshape(32, 4)"), mirrored(x.T.reshape(32, 4)), x=x)


def test_a_pack_of_three(device):
    x = torch.randint(1000, (8, 8), dtype=torch.int32)
    code = "mov.b32 $0, $5; mov.b32 $1, $4; mov.b32 $2, $3;"
    check(
        device, f"tl.inline_asm_elementwise({code!r}, '=&r,=&r,=&r,r,r,r', [x], tl.int32, True, 3)", mirrored(x, 3), x=x
    )


@pytest.mark.parametrize("use", ["store", "left factor", "right factor"])
@pytest.mark.parametrize(
    "words",
    [
        MIRROR.format("tl.load(x + rows * 64 + columns)"),
        MIRROR.format("tl.load(x + rows + columns * 64).T"),
        MIRROR.format("tl.load(x + rows + columns * 64) ^ tl.load(x + 4096 + columns)") + ".T",
        MIRROR.format("tl.load(x + rows * 64 + columns).T.reshape(2, 32, 64)") + ".reshape(64, 64).T",
    ],
    ids=["rows", "turned", "columns", "reshaped"],
)
def test_a_pack_holds_what_was_adjacent_in_memory(device, words, use):
    eye, factor = "(rows == columns).to(tl.float16)", "words.to(tl.float16)"
    result = {"store": "words", "left factor": f"tl.dot({factor}, {eye})", "right factor": f"tl.dot({eye}, {factor})"}
    body = f"""
        rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
        words = {words}
        tl.store(out + rows + columns * 64, {result[use]})
    """
    x, out = torch.randint(256, (65, 64), dtype=torch.uint8), torch.zeros(64, 64, device=device)
    x[64] = 0
    kernel_of(["x", "out"], body)[(1,)](x.to(device), out)
    assert torch.equal(out.cpu().T, mirrored(x[:64]).float())


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint32])
def test_an_index_out_of_range_gives_zero(device, dtype):
    body = "tl.store(out + tl.program_id(0), (tl.arange(0, 5) + 10)[tl.load(index + tl.program_id(0))])"
    index = torch.tensor([0, 4, 5, 7, 9, -1, -5, -6, 2**32 + 1, -(2**31)]).to(dtype)
    out = torch.ones(len(index), dtype=torch.int32, device=device)
    kernel_of(["out", "index"], body)[(len(index),)](out, index.to(device))
    assert out.tolist() == [range(10, 15)[i] if -5 <= i < 5 else 0 for i in index.tolist()]


def test_a_gather_out_of_range_gives_zero(device):
    index = torch.tensor([[2, 3, -1, 0], [4, 1, 2**32, 2]])
    check(device, "tl.gather(x, i, 1)", [[3, 0, 0, 1], [0, 5, 0, 6]], x=torch.arange(1, 7).view(2, 3), i=index)


def test_an_index_out_of_range_fails_under_debug(host):
    kernel, out = kernel_of(["out", "i"], "tl.store(out, tl.arange(0, 5)[i])"), torch.zeros(1)
    kernel[(1,)](out, -2, debug=True)
    assert out.item() == 3
    with pytest.raises(tegula.errors.KernelFault, match=r"out of range for axis 0 of int32\[5\]"):
        kernel[(1,)](out, 5, debug=True)
