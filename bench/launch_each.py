"""Launches every configuration of the GPU workloads once, for a tool such as compute-sanitizer or ncu to watch.

Usage: python -m tegula run launch_each.py [--tutorials FOLDER] [PART_OF_A_NAME ...]
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from model_workloads import MODEL_WORKLOADS
from tutorial_workloads import TUTORIAL_WORKLOADS
from workloads import WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--tutorials", type=Path, help="python/tutorials of Triton's source; adds their kernels")
    args = parser.parse_intermixed_args()
    workloads = WORKLOADS["cuda"] | MODEL_WORKLOADS["cuda"]
    if args.tutorials:
        workloads |= {name: partial(make, folder=args.tutorials) for name, make in TUTORIAL_WORKLOADS.items()}
    for name, make in workloads.items():
        if args.only and not any(part in name for part in args.only):
            continue
        work = make("cuda")
        for config in work.configs:
            work.launch(**config)
        torch.cuda.synchronize()
        print(f"{name}: {len(work.configs)} configurations", flush=True)


if __name__ == "__main__":
    main()
