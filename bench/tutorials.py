"""The kernels of Triton's tutorials 03, 06, 08 and 09 under Tegula and under Triton, at three sizes each.

Usage: tutorials.py FOLDER [--json FILE] [PART_OF_A_NAME ...]
FOLDER is python/tutorials of Triton 3.6's source. Both compilers get the same two or three configurations of each
kernel, in place of its autotuner, and the fastest counts. Exit status 1 if Tegula fails any configuration.
"""

import argparse
import json
import sys
from pathlib import Path
from statistics import geometric_mean

from compare import RUNNERS, rate, run


def report(ours: dict, theirs: dict) -> None:
    print(f"{'workload':44}{'Tegula':>18}{'Triton':>18}{'spread':>8}{'x Triton':>10}")
    ratios = []
    for name, row in ours.items():
        other = theirs[name]
        if "failed" in row or "failed" in other:
            print(f"{name:44}Tegula: {row.get('failed', 'right')}; Triton: {other.get('failed', 'right')}")
            continue
        ratios.append(other["seconds"] / row["seconds"])
        spread = max(row["spread"], other["spread"])
        print(f"{name:44}{rate(row, 'seconds'):>18}{rate(other, 'seconds'):>18}{spread:8.0%}{ratios[-1]:10.2f}")
    if ratios:
        print(f"{f'geometric mean of {len(ratios)}':88}{geometric_mean(ratios):10.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--json", type=Path)
    args = parser.parse_intermixed_args()
    if not any(args.folder.glob("03-*.py")):
        parser.error(f"{args.folder} does not hold Triton's tutorials")
    results = {name: run(name, "cuda", [args.folder, *args.only], "measure_tutorials.py") for name in RUNNERS}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    report(results["tegula"]["workloads"], results["triton"]["workloads"])
    return int(any("failed" in row for row in results["tegula"]["workloads"].values()))


if __name__ == "__main__":
    sys.exit(main())
