"""Chapter 6: causal attention that never stores its matrix of scores."""

import numpy as np
from softmax import numpy_softmax

import tegula
import tegula.language as tl


@tegula.jit
def attention(q, k, v, out, length, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    first = tl.program_id(0) * BM
    head = tl.program_id(1).to(tl.int64) * length * D
    m = first + tl.arange(0, BM)[:, None]
    d = tl.arange(0, D)[None, :]
    queries = tl.load(q + head + m * D + d, mask=m < length, other=0.0)

    top = tl.full((BM, 1), -float("inf"), tl.float32)
    total = tl.zeros((BM, 1), tl.float32)
    mix = tl.zeros((BM, D), tl.float32)
    for start in range(0, min(first + BM, length), BN):
        n = start + tl.arange(0, BN)[:, None]
        keys = tl.load(k + head + n * D + d, mask=n < length, other=0.0)
        values = tl.load(v + head + n * D + d, mask=n < length, other=0.0)
        scores = tl.where(m >= n.T, tl.dot(queries, keys.T) * scale, -float("inf"))

        new_top = tl.maximum(top, tl.max(scores, axis=1, keep_dims=True))
        fade = tl.exp(top - new_top)
        weights = tl.exp(scores - new_top)
        total = total * fade + tl.sum(weights, axis=1, keep_dims=True)
        mix = mix * fade + tl.dot(weights.to(values.dtype), values)
        top = new_top

    tl.store(out + head + m * D + d, mix / total, mask=m < length)


def numpy_attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float) -> np.ndarray:
    scores = np.where(np.tri(len(q)), q @ k.T * scale, -np.inf)
    return numpy_softmax(scores) @ v


heads, length, D = 2, 150, 64
q, k, v = np.random.default_rng(0).standard_normal((3, heads, length, D)).astype(np.float16)
out = np.empty_like(q)
attention[(tegula.cdiv(length, 64), heads)](q, k, v, out, length, D**-0.5, D, BM=64, BN=64)

for head in range(heads):
    expected = numpy_attention(*(x[head].astype(np.float64) for x in (q, k, v)), D**-0.5)
    np.testing.assert_allclose(out[head], expected, rtol=2e-3, atol=2e-3)
print(f"{heads} heads of {length} positions agree with NumPy")
