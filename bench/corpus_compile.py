"""Compiles recorded launches for a card that is not at hand, with Tegula and with Triton, and compares the code.

Usage: corpus_compile.py FOLDER TARGET [--only REGEX]
The folder is from `tegula record`, and the target is such as sm_100 or gfx942. Each kernel has its first launch.
Triton compiles those that have dots, or that fail or spill under Tegula. On AMD's chips loops get at most two stages.
The exit status is 1 if our code fails, spills or lacks a kind of matrix instruction where Triton's does not.
"""

import argparse
import os
import re
import sys
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

from amd_listing import count
from blackwell_compile import describe, newest_ptxas
from cpu_compile import compile_without_a_gpu

from tegula import _native
from tegula.replay.compilers import Compiler
from tegula.replay.memory import Memory
from tegula.replay.recording import Launch, Recording

MOST_THREADS = 1024


def facts_of(kernel: Any, target: str) -> dict | None:
    """None if it does not fit."""
    if target.startswith("sm_"):
        return describe(kernel, int(target[3:]), newest_ptxas())
    threads = kernel.metadata.num_warps * _native.lanes_of(target)
    if kernel.metadata.shared > _native.shared_bytes_of(target) or threads > MOST_THREADS:
        return None
    counts = count(kernel.asm.get("guarded_amdgcn") or kernel.asm["amdgcn"], 0)
    is_main_loop = counts.is_loop and counts.products
    facts = {"kinds": [], "spills": counts.spill_bytes, "loop": counts.instructions if is_main_loop else 0}
    return facts | {"has_ptx": "inline_asm" in kernel.asm.get("tile", "")}


def compiled(compiler: Compiler, launch: Launch, target: str) -> dict | str:
    """Its facts, or why it has none."""
    stages = min(launch.options["num_stages"], 2) if target.startswith("gfx") else launch.options["num_stages"]
    options = {name: value for name, value in launch.options.items() if name not in ("arch", "extern_libs")}
    launch = replace(launch, is_on_host=True, options=options | {"num_stages": stages})
    try:
        kernel = compiler.kernel_of(launch, compiler.call_of(launch, Memory(launch, is_hollow=True)))
        return facts_of(kernel, target) or "it does not fit"
    except Exception as error:
        return str(error).strip().partition("\n")[0][:160]


def shortfall(ours: dict | str, theirs: dict) -> str:
    if isinstance(ours, str):
        return f"fails: {ours}"
    if lacking := {*theirs["kinds"]} - {*ours["kinds"]}:
        return f"lacks {', '.join(lacking)}"
    return f"spills {ours['spills']} bytes" if ours["spills"] and not theirs["spills"] else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Recording)
    parser.add_argument("target")
    parser.add_argument("--only", type=re.compile, default="")
    args = parser.parse_args()
    target = args.target
    os.environ.update(TEGULA_TARGET=f"sim:{target}", TEGULA_ASSEMBLE="1", TEGULA_PTXAS=newest_ptxas())
    if target.startswith("sm_"):
        compile_without_a_gpu("cuda", int(target[3:]))
    else:
        compile_without_a_gpu("hip", target, _native.lanes_of(target))
    tegula, triton = (Compiler(name, is_on_host=False) for name in ("tegula", "triton"))

    launches = [launch for launch in map(args.folder.read, sorted(args.folder.keys())) if not launch.refusal]
    firsts = {launch.name: launch for launch in reversed(launches) if args.only.search(launch.name)}
    behind, ahead, ratios = 0, 0, []
    for name, launch in firsts.items():
        ours = compiled(tegula, launch, target)
        if not (launch.has_dot or isinstance(ours, str) or ours["spills"]):
            continue
        # For AMD's chips Triton reports errors on inline PTX, and returns code without it.
        if isinstance(ours, dict) and ours.get("has_ptx"):
            continue
        if isinstance(theirs := compiled(triton, launch, target), str):
            continue
        if missed := shortfall(ours, theirs):
            print(f"{name}: {missed}", flush=True)
            behind += 1
        if isinstance(ours, dict):
            ahead += theirs["spills"] and not ours["spills"]
            ratios += [ours["loop"] / theirs["loop"]] if ours.get("loop") and theirs.get("loop") else []
    print(f"{len(firsts)} kernels: {behind} are behind Triton's, and {ahead} spill only under Triton")
    if ratios:
        print(f"{len(ratios)} main loops: {geometric_mean(ratios):.2f} of Triton's instructions as a geometric mean")
    return int(behind > 0)


if __name__ == "__main__":
    sys.exit(main())
