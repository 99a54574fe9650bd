"""Keeps Inductor's trial runs of a hand-written kernel off the user's tensors.

Inductor tunes such a kernel itself, and copies only the arguments that `restore_value` names. It matches those to the
arguments by position, and takes each for a tensor, so a longer list would not serve. Its `bench`, through which every
trial goes, is made to run them as our own tuner does.
"""

import functools
from types import ModuleType
from typing import Any

from tegula import _native
from tegula.compiler import CompiledKernel


def protect_arguments(heuristics: ModuleType) -> None:
    """Takes `torch._inductor.runtime.triton_heuristics`."""
    tuner_class = heuristics.CachingAutotuner
    bench = tuner_class.bench

    @functools.wraps(bench)
    def bench_as_trials(tuner: Any, launcher: Any, *args: Any, **kwargs: Any) -> Any:
        if not tuner.custom_kernel:
            return bench(tuner, launcher, *args, **kwargs)
        kernel = next((item for item in launcher.__globals__.values() if isinstance(item, CompiledKernel)), None)
        if kernel is None:  # Inductor has been asked to launch it statically, past Tegula.
            return _native.Trials.untimed
        trials = _native.Trials(kernel.src.fn)

        @functools.wraps(launcher)
        def launch(*values: Any, **keywords: Any) -> None:
            trials.run_once(lambda: launcher(*values, **keywords))

        # Putting these back would undo what others have written meanwhile.
        restored, tuner.mutated_arg_names = tuner.mutated_arg_names, []
        trials.declare(restored, (lambda: None) if restored else None)
        try:
            time = bench(tuner, launch, *args, **kwargs)
        finally:
            tuner.mutated_arg_names = restored
            trials.finish()
        return time if trials.has_run_all else _native.Trials.untimed

    tuner_class.bench = bench_as_trials
