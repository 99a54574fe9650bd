"""The CPU's workloads against PyTorch, Inductor's C++ back end, the machine's peaks, and one thread.

Usage: python -m tegula run cpu_report.py [--no-inductor] [PART_OF_A_NAME ...]
Ratios are speed-ups. "of peak" compares with multiply-adds in registers, or with a memcpy of as many bytes.
"""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import median

import cpu_kernels
import cpu_peaks
import torch
import triton
from compare import rate
from measure import check, cpu_seconds
from workloads import WORKLOADS, Workload, bf16, configs, f32, fenced, matmul


def matvec(device, M, K, transposed):
    a, x = torch.randn(K, M).T if transposed else torch.randn(M, K), torch.randn(K)
    out = fenced(M, like=x)

    def launch(**c):
        cpu_kernels.matvec[(triton.cdiv(M, c["BM"]),)](a, x, out, M, K, *a.stride(), **c)

    tiles = configs("BM BK", (4, 1024), (16, 256), (64, 64), (256, 16))
    return Workload(x, out, launch, tiles, lambda: a @ x, lambda: a.double() @ x.double(), traffic=a.nbytes)


def small_tiles(device):
    work = matmul(device, 1024, 1024, 1024, f32, wrap=True)
    work.configs = configs("BM BN BK", (128, 64, 32))
    return work


MORE_WORKLOADS = {
    "matvec": partial(matvec, M=4096, K=4096, transposed=False),
    "matvec-transposed": partial(matvec, M=4096, K=4096, transposed=True),
    "matmul-small-tiles": small_tiles,
    "matmul-bf16": partial(matmul, M=512, N=1024, K=1024, dtype=bf16, b_transposed=True),
}


def on_one_thread(call: Callable[[], object]) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    call()
    torch.set_num_threads(threads)


def measure(work: Workload, with_inductor: bool) -> dict[str, float]:
    """Checks every configuration, then times the fastest in turn with each rival."""
    expected = work.expected().double()
    for config in work.configs:
        check(work, config, expected)
    launch = min((partial(work.launch, **config) for config in work.configs), key=lambda call: cpu_seconds(call, 7))
    peak, flops = cpu_peaks.multiply_adds() if work.flops else (cpu_peaks.plain_copy(work.traffic), 0)
    calls = {"kernel": launch, "library": work.library, "peak": peak, "one thread": partial(on_one_thread, launch)}
    if with_inductor:
        torch.compiler.reset()
        calls["inductor"] = torch.compile(work.library, options={"cpu_backend": "cpp"})
    rounds = [{name: cpu_seconds(call, 5) for name, call in calls.items()} for _ in range(5)]
    seconds = {name: median(times[name] for times in rounds) for name in calls}
    if flops:
        seconds["peak"] *= work.flops / flops
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--no-inductor", action="store_true", help="skips its compiles, which take minutes")
    args = parser.parse_args()
    print(f"{torch.get_num_threads()} threads")
    print(f"{'workload':20}{'kernel':>16}{'peak':>16}  of peak  x PyTorch  x Inductor  x 1 thread")
    for name, make in (WORKLOADS["cpu"] | MORE_WORKLOADS).items():
        if args.only and not any(part in name for part in args.only):
            continue
        work = make("cpu")
        seconds = measure(work, not args.no_inductor)
        row = seconds | {"flops": work.flops, "traffic": work.traffic}
        ratios = (
            f"{seconds[rival] / seconds['kernel']:{width}.2f}" if rival in seconds else " " * width
            for rival, width in (("peak", 9), ("library", 11), ("inductor", 12), ("one thread", 12))
        )
        print(f"{name:20}{rate(row, 'kernel'):>16}{rate(row, 'peak'):>16}{''.join(ratios)}", flush=True)


if __name__ == "__main__":
    main()
