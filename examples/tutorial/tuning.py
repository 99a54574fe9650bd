"""Chapter 7: times the matmul of chapter 4 at several tile sizes, then lets the autotuner choose."""

import numpy as np
from matmul import matmul

import tegula

M = N = K = 512
a, b = np.random.default_rng(0).standard_normal((2, M, K), dtype=np.float32)
c = np.empty((M, N), np.float32)


def grid(arguments: dict[str, int]) -> tuple[int, int]:
    return tegula.cdiv(M, arguments["BM"]), tegula.cdiv(N, arguments["BN"])


def report(name: str, launch) -> None:
    c[:] = np.nan
    milliseconds = tegula.testing.do_bench(launch, return_mode="median")
    np.testing.assert_allclose(c, expected, rtol=1e-3, atol=1e-3)
    print(f"{name:10}{milliseconds:7.1f} ms{2 * M * N * K / milliseconds / 1e6:6.0f} GFLOP/s")


expected = np.einsum("mk,kn->mn", a, b)  # Unlike `@`, this leaves no spinning threads behind to disturb the timing.

for side in (8, 16, 64):
    report(f"{side} x {side}", lambda side=side: matmul[grid](a, b, c, M, N, K, BM=side, BN=side, BK=32))

configs = [tegula.Config({"BM": m, "BN": n, "BK": 64}) for m in (64, 128) for n in (64, 128, 256)]
tuned = tegula.autotune(configs, key=["M", "N", "K"])(matmul)
report("tuned", lambda: tuned[grid](a, b, c, M, N, K))
print(tuned.best_config.kwargs)
