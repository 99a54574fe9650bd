"""Chapter 8: RMS norm and its gradients, checked against finite differences."""

import numpy as np

import tegula
import tegula.language as tl


@tegula.jit
def normalize(row, columns):
    """The row over its root mean square, and the factor that this took."""
    factor = tl.rsqrt(tl.sum(row * row) / columns + 1e-6)
    return row * factor, factor


@tegula.jit
def forward(x, gain, y, columns, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * columns + c, c < columns
    unit, _ = normalize(tl.load(x + at, mask=inside, other=0.0), columns)
    tl.store(y + at, unit * tl.load(gain + c, mask=inside), mask=inside)


@tegula.jit
def backward(x, gain, dy, dx, dgain, columns, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * columns + c, c < columns
    unit, factor = normalize(tl.load(x + at, mask=inside, other=0.0), columns)
    incoming = tl.load(dy + at, mask=inside, other=0.0)
    dunit = incoming * tl.load(gain + c, mask=inside, other=0.0)
    tl.store(dx + at, factor * (dunit - unit * tl.sum(dunit * unit) / columns), mask=inside)
    tl.atomic_add(dgain + c, incoming * unit, mask=inside, sem="relaxed")


if __name__ == "__main__":
    rows, columns = 40, 100
    random = np.random.default_rng(0)
    x, dy = random.standard_normal((2, rows, columns))
    gain = random.standard_normal(columns)

    dx, dgain = np.empty_like(x), np.zeros_like(gain)
    backward[(rows,)](x, gain, dy, dx, dgain, columns, BLOCK=128)

    def loss(x: np.ndarray, gain: np.ndarray) -> float:
        y = np.empty_like(x)
        forward[(rows,)](x, gain, y, columns, BLOCK=128)
        return (y * dy).sum()

    x_step, gain_step = 1e-6 * random.standard_normal(x.shape), 1e-6 * random.standard_normal(gain.shape)
    measured = (loss(x + x_step, gain + gain_step) - loss(x - x_step, gain - gain_step)) / 2
    predicted = (dx * x_step).sum() + (dgain * gain_step).sum()
    print(f"the loss moved by {measured:.4e}; the gradients predict {predicted:.4e}")
    np.testing.assert_allclose(predicted, measured, rtol=1e-6)
