"""`triton.runtime.interpreter`. Tegula's interpreter is a target like any other, so it needs no class of its own."""

from typing import Any

from tegula.runtime.jit import JITFunction


class InterpretedFunction(JITFunction[Any]):
    """Exists for `isinstance`; `jit` never makes one."""
