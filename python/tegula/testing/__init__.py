"""Timing kernels, and tables and plots of the results."""

from tegula.testing.peaks import get_dram_gbps, get_max_simd_tflops, get_max_tensorcore_tflops, nvsmi
from tegula.testing.report import Benchmark, Mark, perf_report
from tegula.testing.timing import assert_close, do_bench, do_bench_cudagraph

__all__ = [
    "Benchmark",
    "Mark",
    "assert_close",
    "do_bench",
    "do_bench_cudagraph",
    "get_dram_gbps",
    "get_max_simd_tflops",
    "get_max_tensorcore_tflops",
    "nvsmi",
    "perf_report",
]
