"""Measure the tutorials' kernels under whichever compiler `import triton` gives, and write the figures as JSON.

Usage: measure_tutorials.py DEVICE OUTPUT.json FOLDER [PART_OF_A_NAME ...]
"""

import contextlib
import json
import multiprocessing
import os
import statistics
import sys
from functools import partial
from pathlib import Path

import torch
import triton
from measure import check, cpu_seconds, cuda_seconds
from tutorial_workloads import TUTORIAL_WORKLOADS
from workloads import Workload


def make(device: str, folder: Path, name: str) -> Workload:
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=device))
    return TUTORIAL_WORKLOADS[name](device, folder)


def compile_configs(device: str, folder: Path, name: str) -> None:
    with contextlib.suppress(Exception):  # the measurement meets the same error, and reports it
        work = make(device, folder, name)
        for config in work.configs:
            work.launch(**config)


def fill_cache(device: str, folder: Path, names: list[str]) -> None:
    """Compiling takes longer than timing, so processes do it side by side. They fork before CUDA starts."""
    with multiprocessing.get_context("fork").Pool(min(12, os.cpu_count())) as pool:
        # The sizes of a kernel mostly share their code, so the first size of each goes first.
        pool.map(partial(compile_configs, device, folder), names[::3] + names[1::3] + names[2::3], chunksize=1)


def measure(work: Workload, seconds) -> dict:
    """As measure.py does, in three rounds and without the library."""
    expected = work.expected().double()
    for config in work.configs:
        check(work, config, expected)
    best = min(work.configs, key=lambda config: seconds(partial(work.launch, **config), 7))
    rounds = [seconds(partial(work.launch, **best), 15) for _ in range(3)]
    check(work, best, expected)
    spread = max(rounds) / min(rounds) - 1
    return {"seconds": statistics.median(rounds), "spread": spread, "config": best, "flops": work.flops}


def main(device: str, path: str, folder: str, *only: str) -> None:
    names = [name for name in TUTORIAL_WORKLOADS if not only or any(part in name for part in only)]
    fill_cache(device, Path(folder), names)
    results = {}
    for name in names:
        try:
            results[name] = measure(make(device, Path(folder), name), cuda_seconds if device == "cuda" else cpu_seconds)
        except Exception as error:  # one broken workload must not hide the others
            results[name] = {"failed": f"{type(error).__name__}: {str(error)[:200]}"}
    Path(path).write_text(json.dumps({"compiler": triton.__file__, "workloads": results}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
