"""What this machine can do at most, on PyTorch's threads. Needs a C++ compiler with OpenMP, as Inductor does."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache

import torch

# Twelve chains cover the latency of every current core, and fit 16 registers.
SOURCE = """
#include <cstring>
#if defined(__AVX512F__)
using Vector [[gnu::vector_size(64)]] = float;
#elif defined(__AVX__)
using Vector [[gnu::vector_size(32)]] = float;
#else
using Vector [[gnu::vector_size(16)]] = float;
#endif
volatile float seed = 0.5f, sink;

extern "C" long multiply_add(int threads, long steps) {
#pragma omp parallel num_threads(threads)
  {
    Vector factor = Vector{} + seed, sums[12];
    for (Vector& sum : sums) sum = Vector{} + seed;
    for (long step = 0; step < steps; ++step)
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * factor + factor;
    for (Vector sum : sums) factor += sum;
    for (unsigned lane = 0; lane < sizeof factor / 4; ++lane) sink = factor[lane];
  }
  return threads * steps * 12 * (sizeof(Vector) / 4) * 2;
}

extern "C" void copy(int threads, char* to, const char* from, long bytes) {
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; ++part)
    std::memcpy(to + part * (bytes / threads), from + part * (bytes / threads), bytes / threads);
}
"""


@cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
        command = [os.environ.get("CXX", "g++"), *flags, "-x", "c++", "-", "-o", f"{scratch}/peaks.so"]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        loaded = ctypes.CDLL(f"{scratch}/peaks.so")
    loaded.multiply_add.argtypes, loaded.multiply_add.restype = [ctypes.c_int, ctypes.c_long], ctypes.c_long
    loaded.copy.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]
    return loaded


def multiply_adds() -> tuple[Callable[[], int], int]:
    """A call that does float32 multiply-adds in registers, and how many operations that is."""

    def call() -> int:
        return library().multiply_add(torch.get_num_threads(), 4_000_000)

    return call, call()


def plain_copy(traffic: int) -> Callable[[], None]:
    """A `memcpy` that reads and writes so many bytes in all."""
    source, target = torch.ones(2, traffic // 2, dtype=torch.uint8)
    return lambda: library().copy(torch.get_num_threads(), target.data_ptr(), source.data_ptr(), len(source))
