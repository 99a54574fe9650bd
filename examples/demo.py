"""Compiles four ordinary Triton kernels, checks them against NumPy and prints their speed.

The kernels are those of bench/kernels.py. They run on the GPU if there is one, else on the CPU.
"""

import importlib
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tegula
import tegula.device
from tegula import DeviceArray, cdiv

tegula.install()  # from here on, `import triton` gives Tegula
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "bench"))
kernels = importlib.import_module("kernels")

ON_GPU = tegula.device.current() != "cpu"
DTYPE = np.float16 if ON_GPU else np.float32
TOLERANCE = 4e-3 if ON_GPU else 1e-4
generator = np.random.default_rng(0)


@dataclass
class Demo:
    title: str
    launch: Callable[[], object]
    out: DeviceArray
    expected: Callable[[], np.ndarray]
    work: int  # per launch
    unit: str


def random(*shape: int) -> tuple[np.ndarray, DeviceArray]:
    """The same numbers twice: in float32 for NumPy, and where the kernels run."""
    values = generator.standard_normal(shape, np.float32).astype(DTYPE)
    return values.astype(np.float32), DeviceArray.from_numpy(values)


def numpy_softmax(x: np.ndarray) -> np.ndarray:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def vector_add() -> Demo:
    n = 1 << (26 if ON_GPU else 22)
    (x, device_x), (y, device_y), out = random(n), random(n), DeviceArray(n, DTYPE)

    def launch() -> None:
        kernels.add[(cdiv(n, 2048),)](device_x, device_y, out, n, BLOCK=2048)

    return Demo(f"vector add, {n:,}", launch, out, lambda: x + y, 3 * out.nbytes, "GB/s")


def softmax() -> Demo:
    rows, cols = 16384 if ON_GPU else 1024, 4096
    (x, device_x), out = random(rows, cols), DeviceArray((rows, cols), DTYPE)

    def launch() -> None:
        kernels.softmax[(rows,)](device_x, out, cols, BLOCK=cols)

    return Demo(f"softmax, {rows} x {cols}", launch, out, lambda: numpy_softmax(x), 2 * out.nbytes, "GB/s")


def matmul() -> Demo:
    n = 4096 if ON_GPU else 1024
    (a, device_a), (b, device_b), out = random(n, n), random(n, n), DeviceArray((n, n), DTYPE)
    strides = *device_a.stride(), *device_b.stride(), *out.stride()

    def launch() -> None:
        kernels.matmul[(cdiv(n, 128) * cdiv(n, 256),)](
            device_a, device_b, out, None, n, n, n, *strides, BM=128, BN=256, BK=64, WRAP=False, num_warps=8
        )

    return Demo(f"matmul, {n} x {n} x {n}", launch, out, lambda: a @ b, 2 * n**3, "GFLOP/s")


def attention() -> Demo:
    heads, length, width = shape = (16, 4096, 128) if ON_GPU else (8, 1024, 64)
    (q, device_q), (k, device_k), (v, device_v) = (random(*shape) for _ in range(3))
    out, scale = DeviceArray(shape, DTYPE), width**-0.5

    def launch() -> None:
        kernels.attention[length // 128, heads](
            device_q, device_k, device_v, out, length, scale, D=width, CAUSAL=False, BM=128, BN=64, num_warps=8
        )

    def expected() -> np.ndarray:
        return np.stack([numpy_softmax(q[head] @ k[head].T * scale) @ v[head] for head in range(heads)])

    flops = 4 * heads * length * length * width
    return Demo(f"attention, {heads} x {length} x {width}", launch, out, expected, flops, "GFLOP/s")


def is_right(demo: Demo) -> bool:
    expected = demo.expected()
    typical = np.sqrt(np.square(expected).mean(-1, keepdims=True))
    return bool((abs(demo.out.numpy() - expected) <= TOLERANCE * (abs(expected) + typical)).all())


def run(demo: Demo) -> bool:
    start = time.perf_counter()
    demo.launch()
    tegula.device.synchronize()
    first_call = time.perf_counter() - start
    milliseconds = tegula.testing.do_bench(demo.launch, return_mode="median")
    right = is_right(demo)
    speed = f"{demo.work / milliseconds / 1e6:,.1f} {demo.unit}"
    print(f"{demo.title:30}{first_call * 1e3:9.0f} ms{milliseconds:10.3f} ms{speed:>20}   {'ok' if right else 'WRONG'}")
    return right


def main() -> int:
    print(f"Tegula on {tegula.device.name()}, in {np.dtype(DTYPE)}\n")
    print(f"{'kernel':30}{'first call':>12}{'later calls':>13}{'speed':>20}   result")
    results = [run(make()) for make in (vector_add, softmax, matmul, attention)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
