"""Tegula compiles kernels in Triton's tile language for NVIDIA and AMD GPUs and for CPUs."""

import sys

from tegula import _alias, compiler, errors, knobs, language, runtime, testing, tools
from tegula.compiler import compile
from tegula.compiler._parallel import AsyncCompileMode
from tegula.compiler.compiler import CompiledKernel as FutureKernel
from tegula.device import DeviceArray
from tegula.errors import CompilationError, OutOfResources, TegulaError
from tegula.errors import TegulaError as TritonError
from tegula.language import _bridge  # noqa: F401  A fork during a later import would leave its lock held in the child.
from tegula.language.core import aggregate, aggregate_replace, must_use_result
from tegula.runtime import (
    Config,
    InterpreterError,
    JITFunction,
    KernelInterface,
    MockTensor,
    TensorWrapper,
    autotune,
    heuristics,
    reinterpret,
)
from tegula.runtime._allocation import set_allocator
from tegula.runtime.jit import constexpr_function, jit

__version__ = "0.1.0"

__all__ = [
    "AsyncCompileMode",
    "CompilationError",
    "Config",
    "DeviceArray",
    "FutureKernel",
    "InterpreterError",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TegulaError",
    "TensorWrapper",
    "TritonError",
    "aggregate",
    "aggregate_replace",
    "autotune",
    "cdiv",
    "compile",
    "compiler",
    "constexpr_function",
    "errors",
    "heuristics",
    "install",
    "jit",
    "knobs",
    "language",
    "must_use_result",
    "next_power_of_2",
    "reinterpret",
    "runtime",
    "set_allocator",
    "testing",
    "tools",
]


def install() -> None:
    """From here on `import triton` gives Tegula, in child processes too. Call it before anything imports Triton."""
    _alias.answer_as_triton(sys.modules[__name__])


@constexpr_function
def cdiv(x: int, y: int) -> int:
    """x / y, rounded up."""
    return (x + y - 1) // y


@constexpr_function
def next_power_of_2(n: int) -> int:
    """The least power of two that is at least n, and 0 for 0."""
    # Shifts and ors, unlike `bit_length`, also work on the symbolic integers of a tracing compiler.
    below = n - 1
    for shift in (1, 2, 4, 8, 16, 32):
        below |= below >> shift
    return below + 1
