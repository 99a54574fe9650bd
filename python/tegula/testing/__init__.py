"""Timing kernels, and tables and plots of the results."""

from tegula._devices.timing import _summarize_statistics as _summarize_statistics
from tegula._devices.timing import do_bench, do_bench_cudagraph
from tegula.testing.comparison import assert_close
from tegula.testing.peaks import get_dram_gbps, get_max_simd_tflops, get_max_tensorcore_tflops
from tegula.testing.report import Benchmark, Mark, perf_report
from tegula.testing.tools import cuda_memcheck, nvsmi, set_gpu_clock

__all__ = [
    "Benchmark",
    "Mark",
    "assert_close",
    "cuda_memcheck",
    "do_bench",
    "do_bench_cudagraph",
    "get_dram_gbps",
    "get_max_simd_tflops",
    "get_max_tensorcore_tflops",
    "nvsmi",
    "perf_report",
    "set_gpu_clock",
]
