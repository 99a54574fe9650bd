"""The yardstick under Tegula and under Triton on an AMD card, beside PyTorch's own operators.

Usage: compare_amd.py [--device cuda|cpu] [--json FILE] [PART_OF_A_NAME ...]
The exit status is 1 if Tegula fails any configuration that fits. `--device cpu` rehearses Tegula's half without a card.
"""

import argparse
import json
import sys
from pathlib import Path

from compare import RUNNERS, rate, run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    names = RUNNERS if args.device == "cuda" else ["tegula"]
    results = {name: run(name, args.device, args.only, "measure_amd.py")["workloads"] for name in names}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    print(f"{'workload':20}{'Tegula':>18}{'spread':>8}{'x library':>11}{'x Triton':>10}")
    for name, row in results["tegula"].items():
        if "failed" in row:
            print(f"{name:20}FAILED {row['failed']}")
            continue
        theirs = results.get("triton", {}).get(name, {}).get("seconds", float("nan"))
        ratios = f"{row['library_seconds'] / row['seconds']:11.2f}{theirs / row['seconds']:10.2f}"
        print(f"{name:20}{rate(row, 'seconds'):>18}{row['spread']:8.0%}{ratios}")
    return int(any("failed" in row for row in results["tegula"].values()))


if __name__ == "__main__":
    sys.exit(main())
