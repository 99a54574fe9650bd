"""What the tests of the benchmark's kernels share."""

import torch
from common import import_benchmark

f16, bf16, f32, fp8 = torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn


measure = import_benchmark("measure")


def check(work, **config):
    """Every element is within the benchmark's tolerance, and nothing is written around the output."""
    measure.check(work, config, work.expected().double())
