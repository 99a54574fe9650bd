"""Adds two PyTorch tensors with a kernel. It runs on the GPU if there is one, else on the CPU."""

from typing import Any

import torch

import tegula
import tegula.language as tl


@tegula.jit
def add(x: Any, y: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def main() -> None:
    x, y = torch.randn(2, 100_003, device="cuda" if torch.cuda.is_available() else "cpu")
    out = torch.empty_like(x)
    kernel = add[(tegula.cdiv(len(x), 1024),)](x, y, out, len(x), BLOCK=1024)
    torch.testing.assert_close(out, x + y, rtol=0, atol=0)
    print(f"The sums agree. {len(x):,} elements on {tegula.device.name()}, as {kernel.metadata.target.arch} code")


if __name__ == "__main__":
    main()
