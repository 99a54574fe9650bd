"""The time of a launch in a CUDA graph of small kernels, each of which needs the one before.

Usage: [tegula run] graph_chain.py
"""

from statistics import median

import torch
import triton
import triton.language as tl

PAIRS, ROUNDS, BLOCK = 100, 15, 256


@triton.jit
def rotate(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + (i + 17 * BLOCK) % n) + 1)


def microseconds(n: int) -> float:
    x, y = torch.zeros(n, device="cuda"), torch.zeros(n, device="cuda")
    launch, graph = rotate[(n // BLOCK,)], torch.cuda.CUDAGraph()
    launch(y, x, n, BLOCK)
    with torch.cuda.graph(graph):
        for _ in range(PAIRS):
            launch(y, x, n, BLOCK)
            launch(x, y, n, BLOCK)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(ROUNDS)]
    for mark in marks:
        graph.replay()
        mark.record()
    assert (x == 2 * PAIRS * ROUNDS).all()
    return median(map(torch.cuda.Event.elapsed_time, marks, marks[1:])) * 1e3 / (2 * PAIRS)


if __name__ == "__main__":
    for n in (1 << 13, 1 << 20):
        print(f"{n} elements: {microseconds(n):.2f} us")
