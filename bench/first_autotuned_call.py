"""The first call of a matmul that is autotuned over 16 configurations, each compiler in a process with an empty cache.

Usage: first_autotuned_call.py [--device cuda|cpu]
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import time

from compare import RUNNERS


def measure(device: str) -> float:
    import kernels
    import torch
    import triton

    size, dtype = (2048, torch.float16) if device == "cuda" else (256, torch.float32)
    configs = [
        triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=8 if m * n > 128 * 128 else 4, num_stages=stages)
        for m, n, k, stages in itertools.product((64, 128), (128, 256), (32, 64), (3, 4))
    ]
    tuned = triton.autotune(configs, key=["M", "N", "K"])(kernels.matmul)
    a, b = (torch.randn(size, size, device=device, dtype=dtype) for _ in range(2))
    out, expected = torch.empty_like(a), a.double() @ b.double()

    def grid(meta: dict) -> tuple[int]:
        return (triton.cdiv(size, meta["BM"]) * triton.cdiv(size, meta["BN"]),)

    expected.sum().item()  # waits for the device
    start = time.perf_counter()
    tuned[grid](a, b, out, None, size, size, size, *a.stride(), *b.stride(), *out.stride(), WRAP=False)
    out[0, 0].item()
    seconds = time.perf_counter() - start
    torch.testing.assert_close(out.double(), expected, rtol=3e-3, atol=0.1)
    return seconds


def run(compiler: str, device: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        caches = dict.fromkeys(("TRITON_CACHE_DIR", "TEGULA_CACHE_DIR", "CUDA_CACHE_PATH"), scratch)
        command = [*RUNNERS[compiler], __file__, "--device", device, "--measure"]
        return float(subprocess.check_output(command, env=os.environ | caches).split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--measure", action="store_true", help="time whichever compiler `import triton` gives")
    args = parser.parse_args()
    if args.measure:
        print(measure(args.device))
        return
    ours = run("tegula", args.device)
    print(f"tegula: {ours:.2f} s")
    if args.device == "cuda":
        theirs = run("triton", args.device)
        print(f"triton: {theirs:.2f} s, {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    main()
