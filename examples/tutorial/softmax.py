"""Chapter 3: the softmax of each row of a matrix."""

import numpy as np

import tegula
import tegula.language as tl


@tegula.jit
def softmax_kernel(x, out, columns, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + c
    row = tl.load(x + at, mask=c < columns, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), mask=c < columns)


def softmax(x: np.ndarray) -> np.ndarray:
    x = np.ascontiguousarray(x)
    rows, columns = x.shape
    out = np.empty_like(x)
    softmax_kernel[(rows,)](x, out, columns, BLOCK=tegula.next_power_of_2(columns))
    return out


def numpy_softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    print(softmax(np.array([[1, 2, 3], [1001, 1002, 1003]], dtype=np.float32)).round(3))

    x = np.random.default_rng(0).standard_normal((100, 781), dtype=np.float32)
    np.testing.assert_allclose(softmax(x), numpy_softmax(x.astype(np.float64)), rtol=1e-5)
