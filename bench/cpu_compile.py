"""Cold compiles for the CPU: each yardstick kernel against Triton's compile of it for sm_90, and ever wider tiles.

Usage: cpu_compile.py [PART_OF_A_NAME ...]
Needs no GPU. Each kernel has its first configuration. Tegula's time includes loading the code, and Triton's does not.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from compare import RUNNERS

WIDTHS = (256, 1024, 8192, 65536, 1 << 20)


def compile_without_a_gpu(backend: str = "cuda", architecture: int | str = 90, lanes: int = 32) -> None:
    """Makes Triton's launches stop once the kernel is compiled."""
    import triton
    from triton.backends.compiler import GPUTarget

    class Driver:
        def get_current_device(self) -> int:
            return 0

        def get_current_stream(self, device: int) -> int:
            return 0

        def get_current_target(self) -> GPUTarget:
            return GPUTarget(backend, architecture, lanes)

    triton.runtime.driver.set_active(Driver())
    run = triton.JITFunction.run
    triton.JITFunction.run = lambda *arguments, **keywords: run(*arguments, **keywords | {"warmup": True})


def cold_seconds(launch: Callable[[], object]) -> float:
    """How much longer the first launch takes than the second."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return times[0] - times[1]


def measure(compiler: str, only: list[str]) -> dict[str, float]:
    import kernels
    import torch
    from workloads import WORKLOADS

    if compiler == "triton":
        compile_without_a_gpu()
    x = torch.zeros(max(WIDTHS))
    kernels.add[(1,)](x, x, x, 64, BLOCK=64)  # starts the compiler
    seconds = {}
    for name, make in WORKLOADS["cpu"].items():
        if not only or any(part in name for part in only):
            work = make("cpu")
            work.out.zero_()  # so that the first launch takes no page faults
            seconds[name] = cold_seconds(partial(work.launch, **work.configs[0]))
    for width in WIDTHS if compiler == "tegula" else ():
        seconds[f"softmax of {width}"] = cold_seconds(partial(kernels.softmax[(1,)], x, x, 200, BLOCK=width))
    return seconds


def run(compiler: str, only: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        caches = dict.fromkeys(("TRITON_CACHE_DIR", "TEGULA_CACHE_DIR"), scratch)
        command = [*RUNNERS[compiler], __file__, "--measure", compiler, *only]
        return json.loads(subprocess.check_output(command, env=os.environ | caches).splitlines()[-1])


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--measure"]:
        print(json.dumps(measure(arguments[1], arguments[2:])))
        return
    ours, theirs = run("tegula", arguments), run("triton", arguments)
    print(f"{'kernel':22}{'tegula ms':>10}{'triton ms':>11}{'x triton':>10}")
    for name, seconds in ours.items():
        peer = f"{theirs[name] * 1e3:11.0f}{theirs[name] / seconds:10.1f}" if name in theirs else ""
        print(f"{name:22}{seconds * 1e3:10.1f}{peer}")


if __name__ == "__main__":
    main(sys.argv[1:])
