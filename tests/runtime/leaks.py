"""Does something many times, and prints what the process then holds more of. Usage: leaks.py FUNCTION COUNT"""

import ctypes
import gc
import itertools
import json
import os
import sys
from pathlib import Path

import numpy as np

import tegula
import tegula.language as tl
from tegula.errors import ArgumentError, CompilationError


class Heap(ctypes.Structure):
    """glibc's `struct mallinfo`."""

    _fields_ = [(name, ctypes.c_uint) for name in ("a", "b", "c", "d", "mapped", "f", "g", "used", "i", "j")]


def holdings():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Heap
    heap = mallinfo()
    mappings = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    code = [[int(end, 16) for end in fields[0].split("-")] for fields in mappings if "x" in fields[1]]
    return {
        "heap bytes": heap.used + heap.mapped,
        "Python objects": sys.getallocatedblocks(),
        "code bytes": sum(end - begin for begin, end in code),
        "files": len(os.listdir("/proc/self/fd")),
        "threads": len(os.listdir("/proc/self/task")),
        "references": sys.getrefcount(array),
    }


def shift(x, n, AMOUNT: tl.constexpr = 1, BLOCK: tl.constexpr = 16):
    tl.static_assert(AMOUNT > 0)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) + AMOUNT, mask=i < n)


array = np.zeros(16, np.int32)
kernel = tegula.jit(shift)
tuned = tegula.autotune([tegula.Config({"BLOCK": 16}), tegula.Config({"BLOCK": 32})], key=["n"], rep=1)(kernel)
serial = itertools.count(1)


def fails(kind, launch, *arguments):
    try:
        launch(*arguments)
    except kind:
        return
    raise AssertionError("it did not fail")


def launch():
    kernel[(1,)](array, 16)


def launch_in_other_ways():
    """With a new view, a function for a grid, keywords, a tuner, a compiled kernel and a mistake."""
    compiled = kernel[lambda arguments: (1,)](array[:], n=16, num_warps=2)
    compiled[(1,)](array, 16)
    tuned[(1,)](array, 16)
    fails(ArgumentError, kernel[(1,)], array)


def compile_and_drop():
    tegula.jit(shift)[(1,)](array, 16, next(serial))
    fails(CompilationError, tegula.jit(shift)[(1,)], array, 16, -next(serial))


if __name__ == "__main__":
    work, count = globals()[sys.argv[1]], int(sys.argv[2])
    for _ in range(max(count // 10, 20)):
        work()
    holdings()
    before = holdings()
    for _ in range(count):
        work()
    print(json.dumps({name: amount - before[name] for name, amount in holdings().items()}))
