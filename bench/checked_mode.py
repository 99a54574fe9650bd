"""What TEGULA_CHECK=1 costs: each workload's fastest configuration with it and without.

Usage: tegula run bench/checked_mode.py [cuda|cpu] [PART_OF_A_NAME ...]
"""

import sys
from functools import partial

from measure import check, cpu_seconds, cuda_seconds
from workloads import WORKLOADS

from tegula import knobs


def main(device: str = "cuda", *only: str) -> None:
    seconds = cuda_seconds if device == "cuda" else cpu_seconds
    print(f"{'workload':20}{'normal us':>12}{'checked us':>12}{'ratio':>8}")
    for name, make in WORKLOADS[device].items():
        if only and not any(part in name for part in only):
            continue
        work = make(device)
        knobs.compilation.check = False
        normal, best = min((seconds(partial(work.launch, **each), 9), place) for place, each in enumerate(work.configs))
        knobs.compilation.check = True
        check(work, work.configs[best], work.expected().double())
        checked = seconds(partial(work.launch, **work.configs[best]), 9)
        print(f"{name:20}{normal * 1e6:12.1f}{checked * 1e6:12.1f}{checked / normal:8.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
