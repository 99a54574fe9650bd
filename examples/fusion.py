"""`torch.compile` fuses sin(x) + cos(x) into one kernel, and Tegula compiles that kernel.

Prints the kernel as PyTorch wrote it and as Tegula optimised it. It runs on the GPU if there is one, else on the CPU.
"""

from functools import partial
from typing import Any

import torch

import tegula

tegula.install()  # Before the first use of torch.compile.


def sin_plus_cos(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x) + torch.cos(x)


def main() -> None:
    from torch._inductor import config

    kernels: list[Any] = []
    tegula.knobs.runtime.jit_post_compile_hook = lambda compile, **details: kernels.append(compile)
    config.run_jit_post_compile_hook = True
    config.compile_threads = 1  # In this process, where the hook is,
    config.fx_graph_cache = False  # and on every run.
    config.cpu_backend = "triton"  # Otherwise PyTorch writes C++ for the CPU.

    x = torch.randn(1 << 22, device="cuda" if torch.cuda.is_available() else "cpu")
    compiled = torch.compile(sin_plus_cos)
    torch.testing.assert_close(compiled(x), sin_plus_cos(x))

    print(f"PyTorch wrote:\n\n{kernels[0].src.fn.src}")
    print(f"Tegula made of it:\n\n{kernels[0].asm['optimized']}")
    eager, fused = (tegula.testing.do_bench(partial(f, x)) for f in (sin_plus_cos, compiled))
    print(f"The results agree. {x.numel():,} elements on {x.device}: eager {eager:.3f} ms, compiled {fused:.3f} ms")


if __name__ == "__main__":
    main()
