"""Compiles the yardstick and block-scaled matmuls for a Blackwell card with Tegula and with Triton. Nothing runs.

Usage: blackwell_compile.py [--card 100] [--all] [PART_OF_A_NAME ...]
Needs no GPU. Each kernel has its first configuration, or with --all every one. Both compilers' PTX goes through one
ptxas, the newest that Triton carries. The exit status is 1 if our code lacks a kind of matrix instruction that
Triton's has, does not fit where Triton's does, or spills where Triton's does not.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from compile_yardstick import compile_workloads, in_own_process
from cpu_compile import compile_without_a_gpu

KINDS = ("tcgen05.mma", "block_scale")
# The type of the factors, the type of their scales, and how many share one.
SCALED = {"mxfp8": ("e4m3", "uint8", 32), "mxfp4": ("e2m1", "uint8", 32), "nvfp4": ("e2m1", "float8_e4m3fn", 16)}


def compile_scaled(only: list[str]) -> Iterator[tuple[str, Any]]:
    import torch
    from scaled_matmul import scaled_matmul

    for name, (factor, scale, block) in SCALED.items():
        if not only or any(part in name for part in only):
            x = torch.empty(0, dtype=torch.uint8 if factor == "e2m1" else torch.float8_e4m3fn)
            scales, out = torch.empty(0, dtype=getattr(torch, scale)), torch.empty(0, dtype=torch.bfloat16)
            yield name, scaled_matmul.warmup(x, scales, x, scales, out, 8192, 8192, factor, block, grid=(64, 64))


def describe(kernel: Any, card: int, ptxas: str) -> dict | None:
    if kernel is None or kernel.metadata.shared > (99 if card >= 120 else 227) << 10:
        return None
    ptx = kernel.asm.get("guarded_ptx") or kernel.asm["ptx"]
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "kernel.ptx")
        source.write_text(ptx)
        command = [ptxas, "-v", f"-arch=sm_{card}a", source, "-o", source.with_suffix(".cubin")]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return {
        "kinds": [kind for kind in KINDS if kind in ptx],
        "spills": int(re.findall(r"(\d+) bytes spill stores", log)[0]),
    }


def measure(options: argparse.Namespace) -> dict[str, dict | None]:
    if options.measure == "triton":
        compile_without_a_gpu("cuda", options.card)
    kernels = [
        *(found[:2] for found in compile_workloads(options.only, options.all, None)),
        *compile_scaled(options.only),
    ]
    return {label: describe(kernel, options.card, options.ptxas) for label, kernel in kernels}


def report(ours: dict[str, dict | None], theirs: dict[str, dict | None]) -> bool:
    def in_words(code: dict | None) -> str:
        return "does not fit" if code is None else ", ".join([*code["kinds"], f"{code['spills']} bytes spilled"])

    print(f"{'':36}{'Tegula':46}Triton")
    holds = True
    for label, our in ours.items():
        their = theirs[label]
        is_behind = their and not (
            our and {*their["kinds"]} <= {*our["kinds"]} and (their["spills"] or not our["spills"])
        )
        print(f"{label:36}{in_words(our):46}{in_words(their)}{'  <--' if is_behind else ''}")
        holds &= not is_behind
    return holds


def newest_ptxas() -> str:
    import triton

    return str(Path(triton.__file__).parent / "backends/nvidia/bin/ptxas-blackwell")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--card", type=int, default=100)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--ptxas", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options)))
        return
    ptxas = newest_ptxas()
    settings = {"TEGULA_TARGET": f"sim:sm_{options.card}", "TEGULA_PTXAS": ptxas}
    both = (in_own_process(compiler, [*sys.argv, "--ptxas", ptxas], settings) for compiler in ("tegula", "triton"))
    sys.exit(0 if report(*both) else 1)


if __name__ == "__main__":
    main()
