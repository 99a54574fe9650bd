"""Runs one of Triton's tutorials unchanged, with its sweeps cut short, and checks what it would only print.

Usage: tegula run tutorial.py FILE
"""

import functools
import importlib
import itertools
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from tegula import testing

Names = dict[str, Any]

ATTENTION_LENGTH = 1024
TUNED_SHAPES = [(32, 32, 32), (8192, 8192, 512)]
RAGGED_SHAPE = (2064, 4112, 528)


def cut_sweeps_short() -> None:
    """Each sweep keeps its first and its last size."""
    whole_run, whole_bench = testing.Mark.run, testing.do_bench

    def run(mark: testing.Mark, **options: Any) -> None:
        for sweep in [mark.benchmarks] if isinstance(mark.benchmarks, testing.Benchmark) else mark.benchmarks:
            sweep.x_vals = [*sweep.x_vals[:1], *sweep.x_vals[1:][-1:]]
        options.update(show_plots=False)
        whole_run(mark, **options)

    def do_bench(*arguments: Any, **options: Any) -> Any:
        options.update(warmup=2, rep=5)
        return whole_bench(*arguments, **options)

    testing.Mark.run = run  # type: ignore[assignment]
    testing.do_bench = do_bench


def check_elementwise(names: Names) -> None:
    torch.testing.assert_close(names["output_triton"], names["output_torch"], rtol=1e-6, atol=0)


def check_product(multiply: Callable[[Any, Any], Any], dtype: Any, shape: tuple[int, int, int]) -> None:
    """`multiply` gets both operands with the depth as their last axis."""
    rows, columns, depth = shape
    a = torch.randn(rows, depth, device="cuda").to(dtype)
    b = (torch.randn(columns, depth, device="cuda") / 8).to(dtype)
    product = multiply(a, b)
    rtol, atol = (2e-3, 2e-3) if dtype == torch.float16 else (0.07, 0.05)
    torch.testing.assert_close(product.float(), a.float() @ b.float().T, rtol=rtol, atol=atol)


def check_matmul(names: Names) -> None:
    check_product(lambda a, b: names["matmul"](a, b.T), torch.float16, RAGGED_SHAPE)
    check_product(lambda a, b: names["matmul"](a, b.T), torch.float8_e5m2, RAGGED_SHAPE)


def check_dropout(names: Names) -> None:
    assert torch.equal(names["output"], names["output2"])
    assert torch.all((names["output3"] == 0) | (names["output3"] == names["x"] * 2))


def check_attention(names: Names) -> None:
    for head, causal, specialize in itertools.product((64, 128), (False, True), (False, True)):
        test = functools.partial(names["test_op"], 1, 2, ATTENTION_LENGTH, head, causal, specialize)
        test("bwd", "triton-fp16")
        test("fwd", "triton-fp8")


def check_persistent_matmuls(path: str) -> None:
    """The tutorial's own driver needs Triton's profiler and cuBLAS wrapper. Blanks let its kernels be imported."""
    sys.modules["triton.profiler"] = vars(sys.modules["triton"])["profiler"] = ModuleType("triton.profiler")
    native = importlib.import_module("triton._C.libtriton")
    vars(native)["nvidia"] = SimpleNamespace(cublas=SimpleNamespace(CublasLt=lambda workspace: None))
    names = runpy.run_path(path)

    def multiply(form: str, specialize: tuple[bool, ...], a: Any, b: Any) -> Any:
        return names[f"matmul{form}"](a, b if specialize else b.T, *specialize)

    forms = [("", ()), ("_persistent", ()), ("_tma", (False,)), ("_tma_persistent", (False,))]
    forms += [("_descriptor_persistent", (False,)), ("_descriptor_persistent", (True,))]
    for (form, specialize), dtype in itertools.product(forms, (torch.float16, torch.float8_e4m3fn)):
        check = functools.partial(check_product, functools.partial(multiply, form, specialize), dtype)
        for shape in TUNED_SHAPES:
            check(shape)
        kernel = names[f"matmul_kernel{form}"]
        configs = kernel.configs
        for config in configs:
            print(form, dtype, config)
            kernel.configs = [config]
            check(RAGGED_SHAPE)
        kernel.configs = configs


# The tutorials that are missing here assert by themselves.
CHECKS = {1: check_elementwise, 3: check_matmul, 4: check_dropout, 6: check_attention, 7: check_elementwise}


def main(path: str) -> None:
    number = int(Path(path).name[:2])
    if number == 9:
        check_persistent_matmuls(path)
        return
    cut_sweeps_short()
    sys.argv = [path]
    names = runpy.run_path(path, run_name="__main__")
    if number in CHECKS:
        CHECKS[number](names)


if __name__ == "__main__":
    main(sys.argv[1])
