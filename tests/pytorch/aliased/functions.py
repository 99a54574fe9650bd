"""Small functions that between them reach each kind of kernel, and each helper, that Inductor generates."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F


@dataclass
class Case:
    function: object
    inputs: tuple  # Each is a function that makes a tensor.
    backward: bool = False
    tolerance: float | None = None
    options: dict | None = None  # Inductor's.


def case(function, *inputs, **settings):
    return Case(function, inputs, **settings)


def normal(*shape, dtype=torch.float32):
    return lambda: torch.randn(shape).to(dtype)


def uniform(low, high, *shape, dtype=torch.float32):
    return lambda: (low + (high - low) * torch.rand(shape, dtype=torch.float64)).to(dtype)


def integers(low, high, *shape, dtype=torch.int64):
    return lambda: torch.randint(low, high, shape).to(dtype)


def permutation(size):
    return lambda: torch.randperm(size)


def awkward():
    """Rows with ties, infinities and NaN."""
    x = torch.randn(6, 37).round()
    x[1, 5], x[2, 30], x[3, 7], x[3, 20], x[4] = float("inf"), -float("inf"), float("nan"), float("nan"), -float("inf")
    return x


def update_in_place(x, y):
    x.mul_(2).add_(y)
    y[1:3] = 7
    return x.sum(0)


def adam(weight, gradient, mean, square):
    mean.lerp_(gradient, 0.1)
    square.mul_(0.99).addcmul_(gradient, gradient, value=0.01)
    weight.addcdiv_(mean, square.sqrt() + 1e-8, value=-0.01)


def rotary(x, angle):
    first, second = x.chunk(2, -1)
    return x * angle.cos() + torch.cat((-second, first), -1) * angle.sin()


def batch_norm(x, weight):
    mean, variance = torch.zeros_like(weight), torch.ones_like(weight)
    return F.batch_norm(x, mean.detach(), variance.detach(), weight, training=True).relu()


MATRIX, ROW, POSITIVE, UNIT = normal(13, 37), normal(37), uniform(0.1, 5, 13, 37), uniform(-0.95, 0.95, 13, 37)
LONG, IMAGES, WHOLE = normal(3, 2500), normal(2, 4, 9, 10), integers(-50, 50, 13, 37)
HALF, BRAIN, DOUBLE = (normal(13, 48, dtype=dtype) for dtype in (torch.float16, torch.bfloat16, torch.float64))
LOOSE = {"tolerance": 1e-4}

ELEMENTWISE = {
    "sin_plus_cos": case(lambda x: x.sin() + x.cos(), MATRIX, backward=True),
    "broadcast": case(lambda x, row, column: x * row - column, MATRIX, ROW, normal(13, 1)),
    "gelu": case(lambda x: F.gelu(x) + F.gelu(x, approximate="tanh"), MATRIX, backward=True),
    "activations": case(lambda x: (F.silu(x), F.elu(x), F.softplus(x), F.hardswish(x), F.mish(x)), MATRIX),
    "logarithms": case(lambda x: (x.log(), x.log2(), x.log10(), x.log1p(), x.expm1(), x.exp2()), POSITIVE),
    "powers": case(lambda x, y: (x**y, x**3, x.rsqrt(), x.sqrt(), 1 / x, 2**y), POSITIVE, UNIT),
    "inverse_trigonometry": case(lambda x, y: (x.asin(), x.acos(), x.atan(), x.atan2(y), x.tan()), UNIT, MATRIX),
    "hyperbolic": case(lambda x: (x.sinh(), x.cosh(), x.tanh(), x.asinh(), (x + 2).acosh(), x.atanh()), UNIT),
    "error_functions": case(lambda x: (x.erf(), x.erfc(), x.erfinv(), (x + 2).lgamma()), UNIT),
    "rounding": case(lambda x: ((x * 4).round(), x.floor(), x.ceil(), x.trunc(), x.frac(), x.sign()), MATRIX),
    "float_remainders": case(lambda x, y: (x % y, x.fmod(y), x.hypot(y), y.copysign(x)), MATRIX, POSITIVE),
    "not_finite": case(lambda x: (x.isnan(), x.isinf(), x.nan_to_num(), x.maximum(-x), x.clamp(-1, 1)), awkward),
    "integer_division": case(lambda x, y: (x // y, x % y, x.fmod(y), x // -7), WHOLE, integers(1, 9, 37)),
    "bits": case(lambda x, y: (x & y, x | 3, ~x ^ y, x << 3, x >> 2), WHOLE, integers(0, 99, 37)),
    "narrow_integers": case(lambda x: (x * x + 100, x.to(torch.int8) - 90), integers(0, 255, 99, dtype=torch.uint8)),
    "booleans": case(lambda x, y: torch.where((x > 0) ^ (y < 0) | (x == y), x, 2.0).bool() & (y > 0), MATRIX, ROW),
    "casts": case(lambda x: (x.half(), x.bfloat16(), x.double(), (x * 9).int(), x.view(torch.int32)), MATRIX),
    "float8": case(lambda x: [x.to(t).view(torch.uint8) for t in (torch.float8_e4m3fn, torch.float8_e5m2)], MATRIX),
    "float16": case(lambda x, y: (x * y).sigmoid(), HALF, HALF, tolerance=2e-3),
    "bfloat16": case(lambda x, y: F.silu(x) * y, BRAIN, BRAIN, backward=True, tolerance=2e-2),
    "float64": case(lambda x: (x.exp() * 0.1, x.sin(), x.tanh(), x.abs().log(), x.erf()), DOUBLE),
    "scalar": case(lambda x, y: x * y + 1, normal(), normal()),
    "factories": case(lambda x: x + torch.arange(37, device=x.device) + torch.eye(13, 37, device=x.device), MATRIX),
    "update_in_place": case(update_in_place, MATRIX, MATRIX),
    "adam": case(adam, MATRIX, MATRIX, MATRIX, POSITIVE),
    "foreach": case(lambda x, y, z: torch._foreach_add([x, y], [x, z], alpha=2), MATRIX, ROW, ROW),
}

SHAPES = {
    "transposed_sum": case(lambda x, y: x + y.T, normal(70, 48), normal(48, 70)),
    "permute": case(lambda x: x.permute(0, 2, 3, 1).contiguous() * 2, IMAGES),
    "slices": case(lambda x: x[1::3, 2:-3:2] + x[:4, 5:21].flip(1), MATRIX),
    "concatenate": case(lambda x, y: torch.cat([x.exp(), y[None], x[:2] * 2]), MATRIX, ROW),
    "roll_and_repeat": case(lambda x: x.roll(5, 1).repeat(2, 2).tril(3), MATRIX),
    "padding": case(lambda x: [F.pad(x, (2, 1, 3, 0), mode) for mode in ("constant", "reflect", "replicate")], IMAGES),
    "rotary": case(rotary, normal(2, 3, 7, 16), normal(7, 16), backward=True),
    "max_pool": case(lambda x: F.max_pool2d(x, 3, 2, 1), IMAGES, backward=True),
    "average_pool": case(lambda x: (F.avg_pool2d(x, 2), F.adaptive_avg_pool2d(x, (2, 3))), IMAGES),
    "upsample": case(lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"), IMAGES),
}

REDUCTIONS = {
    "sum_of_rows": case(lambda x: x.sum(1), MATRIX),
    "sum_of_columns": case(lambda x: x.sum(0), normal(300, 40), **LOOSE),
    "sum_of_all": case(lambda x: x.square().sum(), normal(20000), **LOOSE),
    "mean_over_two_axes": case(lambda x: x.mean((0, 2), keepdim=True), IMAGES),
    "product": case(lambda x: (x * 0.1 + 1).prod(1), MATRIX),
    "extremes": case(lambda x: (x.amax(1), x.amin(1)), awkward),
    "places_of_extremes": case(lambda x: (x.argmax(1), x.argmin(1)), awkward),
    "long_argmax": case(lambda x: x.round().max(1), LONG),
    "any_and_all": case(lambda x: ((x > 2).any(1), (x > -2).all(1), (x > 0).sum(1)), MATRIX),
    "variance": case(lambda x: torch.var_mean(x + 10, 1), LONG),
    "norms": case(lambda x: (x.norm(dim=1), x.norm(1, dim=1), x.logsumexp(1)), MATRIX),
    "softmax": case(lambda x: x.softmax(1), MATRIX, backward=True),
    "long_log_softmax": case(lambda x: x.log_softmax(1), LONG, backward=True, **LOOSE),
    "layer_norm": case(lambda x, w, b: F.layer_norm(x, (37,), w, b), MATRIX, ROW, ROW, backward=True, **LOOSE),
    "rms_norm": case(lambda x, w: F.rms_norm(x, (48,), w), BRAIN, normal(48, dtype=torch.bfloat16)),
    "batch_norm": case(batch_norm, IMAGES, normal(4), backward=True, **LOOSE),
    "cross_entropy": case(F.cross_entropy, MATRIX, integers(0, 37, 13), backward=True),
}

SCANS = {
    "cumsum": case(lambda x: x.cumsum(1), MATRIX, backward=True, **LOOSE),
    "long_cumsum": case(lambda x: x.cumsum(1), integers(-9, 9, 2, 20000)),
    "cumprod": case(lambda x: (x * 0.1 + 1).cumprod(0), MATRIX),
    "cummax": case(lambda x: x.cummax(1), MATRIX),
    "logcumsumexp": case(lambda x: x.logcumsumexp(1), MATRIX),
    "sort": case(lambda x: x.sort(1), normal(5, 27)),
    "stable_sort": case(lambda x: x.sort(dim=1, descending=True, stable=True), integers(0, 5, 5, 16)),
}

INDIRECT = {
    "embedding": case(F.embedding, integers(0, 13, 4, 5), MATRIX, backward=True),
    "negative_indices": case(lambda x, i, j: x[i, j], MATRIX, integers(-13, 13, 20), integers(-37, 37, 20)),
    "gather": case(lambda x, i: x.gather(1, i), MATRIX, integers(0, 37, 13, 6)),
    "scatter": case(lambda x, i, y: x.index_copy(1, i, y * 2), MATRIX, permutation(37), MATRIX),
    "index_add": case(lambda x, i, y: x.index_add(0, i, y), MATRIX, integers(0, 13, 30), normal(30, 37)),
    "one_hot": case(lambda i: F.one_hot(i, 11), integers(0, 11, 23)),
    "bucketize": case(lambda x, edges: torch.bucketize(x, edges.cumsum(0)), POSITIVE, uniform(0.1, 1, 9)),
}

CASES = ELEMENTWISE | SHAPES | REDUCTIONS | SCANS | INDIRECT

# Forms of code that Inductor generates only when asked to, and the long tail of its library functions.
SLOW_CASES = {
    "bessel": case(
        lambda x: [getattr(torch.special, name)(x) for name in ("bessel_j0", "bessel_j1", "bessel_y0", "i0", "erfcx")],
        POSITIVE,
        **LOOSE,
    ),
    "float_parts": case(lambda x, y: (*x.frexp(), x.nextafter(y), x.signbit()), MATRIX, ROW),
    "group_norm": case(lambda x, w: F.group_norm(x, 2, w), IMAGES, normal(4), backward=True, **LOOSE),
    "grid_sample": case(
        lambda x, at: F.grid_sample(x, at, align_corners=False), IMAGES, uniform(-1, 1, 2, 5, 5, 2), **LOOSE
    ),
    "block_pointers": case(
        lambda x, y: ((x[:, :32] + y.T[:, :32]).relu(), x.sum(1)),
        normal(64, 48),
        normal(48, 64),
        options={"triton.use_block_ptr": True, "triton.prefer_nd_tiling": True},
    ),
    "looped_softmax": case(lambda x: x.softmax(1), MATRIX, options={"triton.persistent_reductions": False}),
    "tiled_reduction": case(
        lambda x: x[:, :20, :9].sum((1, 2)),
        normal(3, 30, 17),
        options={"triton.tile_reductions": True, "triton.prefer_nd_tiling": True},
        **LOOSE,
    ),
    "rounded_casts": case(lambda x, y: (x * y + x) * y, BRAIN, BRAIN, options={"emulate_precision_casts": True}),
}
