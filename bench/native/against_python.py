"""Times each workload's first configuration from Python and from C++, in turns, and compares the outputs' bits.

Usage: against_python.py YARDSTICK_PROGRAM [--device cpu|cuda] [--rounds N] [WORKLOAD ...]
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

import tegula
from tegula._native import Stopwatch

BENCH = Path(__file__).parents[1]
REPEATS = 20  # As in yardstick.cpp.
# As in tegula/runtime.h.
DTYPES = {torch.float16: 10, torch.bfloat16: 11, torch.float32: 12, torch.float8_e4m3fn: 14}


def first_launch(kernels, workload):
    """The kernel that a workload launches, and the arrays that it reads."""
    seen = []
    functions = [value for value in vars(kernels).values() if isinstance(value, tegula.JITFunction)]
    for function in functions:
        function.run = lambda *args, function=function, **_: seen.append((function.__name__, args))
    workload.launch(**workload.configs[0])
    for function in functions:
        del function.run
    name, args = seen[0]
    arrays = [arg.base if hasattr(arg, "block_shape") else arg for arg in args]
    return name, [array for array in arrays if torch.is_tensor(array) and array is not workload.out]


def spell(numbers):
    values = {name: DTYPES.get(value, value) for name, value in numbers.items()}
    return " ".join(f"{name}={int(value)}" for name, value in values.items())


def rest(device):
    """A card throttles under sustained load."""
    if device == "cuda":
        torch.cuda.synchronize()
    time.sleep(0.1)


def compare(make, device, program, rounds):
    """The best median seconds from Python and from C++, and whether their outputs are the same."""
    import data
    import kernels

    workload = make(device)
    config = workload.configs[0]
    name, inputs = first_launch(kernels, workload)
    for seed, array in enumerate(inputs, 1):
        data.fill[(tegula.cdiv(array.numel(), 4096),)](array, array.numel(), seed)
    sizes = {key: value for key, value in make.keywords.items() if not callable(value)}

    stopwatch = Stopwatch(0 if device == "cuda" else -1, 0)
    from_python, from_cpp = [], []
    for _ in range(rounds):
        workload.launch(**config)
        rest(device)
        from_python.append(statistics.median(stopwatch.milliseconds(lambda: workload.launch(**config), REPEATS)) / 1e3)
        print(name, spell(sizes), "with", spell(config), file=program.stdin, flush=True)
        seconds, theirs = program.stdout.readline().split()
        from_cpp.append(float(seconds))

    words = workload.out.view(torch.int16)
    ours = words.new_zeros(1, dtype=torch.int64)
    data.checksum[(tegula.cdiv(words.numel(), 4096),)](words, words.numel(), ours)
    return min(from_python), min(from_cpp), ours.item() == int(theirs) != 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    tegula.install()
    sys.path.append(str(BENCH))
    from workloads import WORKLOADS

    print(f"{'workload':20}{'Python us':>12}{'C++ us':>12}{'speed':>8}  output")
    speeds, all_same = [], True
    command = [options.program, BENCH, options.device]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        for name in options.workloads or WORKLOADS[options.device]:
            python, cpp, same = compare(WORKLOADS[options.device][name], options.device, program, options.rounds)
            speeds.append(python / cpp)
            all_same &= same
            verdict = "same" if same else "DIFFERENT"
            print(f"{name:20}{python * 1e6:12.1f}{cpp * 1e6:12.1f}{speeds[-1]:8.3f}  {verdict}", flush=True)
    print(f"{'geometric mean':44}{statistics.geometric_mean(speeds):8.3f}")
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
