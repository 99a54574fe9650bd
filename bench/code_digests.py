"""Prints a digest of the code of each benchmark and of generated kernels, for each target. See scripts/same_code.

Usage: tegula run code_digests.py COUNT
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from compile_only import compiling_only
from fuzz.choices import Choices
from fuzz.launching import run
from fuzz.themes import generate
from model_workloads import MODEL_WORKLOADS
from workloads import WORKLOADS

from tegula.errors import TegulaError

LISTINGS = {"cpu": "o", "sim:sm_90": "ptx", "sim:sm_80": "ptx", "sim:gfx942": "amdgcn", "sim:gfx90a": "amdgcn"}


def launches(target: str, count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    device = "cpu" if target == "cpu" else "cuda"
    for name, make in (WORKLOADS[device] | MODEL_WORKLOADS[device]).items():
        work = make("meta")
        for config in work.configs:
            yield f"{name} {'/'.join(map(str, config.values()))}", partial(work.launch, **config)
    # LLVM takes most of the time, so AMD's chips share the kernels.
    seeds = {"sim:gfx942": range(0, count, 2), "sim:gfx90a": range(1, count, 2)}.get(target, range(count))
    for seed in seeds:
        yield f"seed {seed}", partial(run, generate(Choices(seed)), target)


def main() -> None:
    os.environ.update(TEGULA_ASSEMBLE="1", TEGULA_PTXAS="", TEGULA_CACHE_DIR=os.devnull)
    with compiling_only() as compiled:
        for target, listing in LISTINGS.items():
            os.environ["TEGULA_TARGET"] = target
            for label, launch in launches(target, int(sys.argv[1])):
                compiled.clear()
                try:
                    launch()
                    outcome = hashlib.sha256(repr([kernel.asm[listing] for kernel in compiled]).encode()).hexdigest()[
                        :16
                    ]
                except TegulaError as error:
                    outcome = type(error).__name__
                print(target.removeprefix("sim:"), label, outcome, flush=True)


if __name__ == "__main__":
    main()
