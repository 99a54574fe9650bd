"""What the tests of the benchmark's kernels share."""

import importlib
import sys
from pathlib import Path

import pytest
import torch

import tegula
import tegula.language

f16, bf16, f32, fp8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn


def import_benchmark(name):
    """The benchmark says `import triton`. That means Tegula while it loads, and not for the other tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "bench")
        patch.setitem(sys.modules, "triton", tegula)
        patch.setitem(sys.modules, "triton.language", tegula.language)
        return importlib.import_module(name)


measure = import_benchmark("measure")


def check(work, **config):
    """Every element is within the benchmark's tolerance, and nothing is written around the output."""
    measure.check(work, config, work.expected().double())


def cases(names, *rows):
    """`parametrize`, with ids such as `128x64-float16-4`."""

    def label(value):
        return "x".join(map(str, value)) if isinstance(value, tuple) else str(value).removeprefix("torch.")

    return pytest.mark.parametrize(names.split(), rows, ids=label)
