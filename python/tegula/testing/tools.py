"""Helpers that drive NVIDIA's command-line tools."""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from tegula.errors import DeviceError

_UNDER_SANITIZER = "TEGULA_UNDER_SANITIZER"


def _run(*command: str, **settings: Any) -> str:
    import subprocess

    result = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
    if result.returncode != 0:
        raise DeviceError(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return str(result.stdout)


def _ask_gpu(*options: str) -> str:
    return _run("nvidia-smi", "-i", "0", *options)


def nvsmi(attrs: Sequence[str]) -> list[int]:
    """Asks `nvidia-smi` for numbers of GPU 0, such as "clocks.max.sm"."""
    answer = _ask_gpu(f"--query-gpu={','.join(attrs)}", "--format=csv,noheader,nounits")
    return [int(float(word)) for word in answer.split(",")]


@contextmanager
def set_gpu_clock(ref_sm_clock: int = 1350, ref_mem_clock: int = 1215) -> Iterator[tuple[float, float]]:
    """Locks GPU 0's clocks (MHz), which needs root. As in Triton, gives an A100's TFLOP/s and GB/s at them."""
    with ExitStack() as undo:
        for part, clock in (("gpu", ref_sm_clock), ("memory", ref_mem_clock)):
            _ask_gpu(f"--lock-{part}-clocks={clock},{clock}")
            undo.callback(_ask_gpu, f"--reset-{part}-clocks")
        clocks = nvsmi(["clocks.current.sm", "clocks.current.memory"])
        if max(abs(clocks[0] - ref_sm_clock), abs(clocks[1] - ref_mem_clock)) >= 10:
            raise DeviceError(f"the GPU runs at {clocks} MHz, not at {[ref_sm_clock, ref_mem_clock]}")
        yield 108 * 2048 * ref_sm_clock / 1e6, 1280 * ref_mem_clock / 1e3


def cuda_memcheck(**target_kwargs: object) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Runs a pytest case under `compute-sanitizer` if its parameters include these. The test must take `request`."""

    def decorate(test: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> None:
            if _UNDER_SANITIZER in os.environ or not target_kwargs.items() <= kwargs.items():
                test(*args, **kwargs)
                return
            case = kwargs["request"].node
            # PyTorch's pool would hide a stray access inside one of its large blocks.
            settings = os.environ | {_UNDER_SANITIZER: "1", "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
            pytest = (sys.executable, "-m", "pytest", f"{case.path}::{case.nodeid.partition('::')[2]}")
            _run("compute-sanitizer", "--error-exitcode=1", *pytest, env=settings)

        return run

    return decorate
