"""Launching: `jit` functions, the autotuner and the devices."""

from tegula import errors
from tegula.errors import InterpreterError, OutOfResources
from tegula.runtime import _reads  # noqa: F401  As `_bridge` is, it is imported before any fork.
from tegula.runtime.autotuner import Autotuner, Config, Heuristics, autotune, heuristics
from tegula.runtime.driver import driver
from tegula.runtime.jit import JITFunction, KernelInterface, MockTensor, TensorWrapper, reinterpret

__all__ = [
    "Autotuner",
    "Config",
    "Heuristics",
    "InterpreterError",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "OutOfResources",
    "TensorWrapper",
    "autotune",
    "driver",
    "errors",
    "heuristics",
    "reinterpret",
]
