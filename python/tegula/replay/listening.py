"""Hearing of every launch of a process, and telling the program's own from a tuner's trials."""

import os
import sys
from collections.abc import Callable
from types import FrameType

from tegula import knobs
from tegula.compiler.compiler import LazyDict

_TUNERS = ("tegula.runtime.autotuner", "torch._inductor.")


def listen(before_launch: Callable[[LazyDict], None]) -> None:
    os.environ["TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"] = "0"  # That one launches past Tegula.
    knobs.runtime.launch_enter_hook.add(before_launch)


def is_tuning() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        is_timing = frame.f_code.co_name.startswith(("bench", "_bench", "_tune"))
        if is_timing and str(frame.f_globals.get("__name__")).startswith(_TUNERS):
            return True
        frame = frame.f_back
    return False
