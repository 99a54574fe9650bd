"""`triton.runtime._async_compile`."""

from tegula.compiler._parallel import AsyncCompileMode
from tegula.compiler._parallel import async_mode as active_mode
from tegula.compiler.compiler import CompiledKernel as FutureKernel

__all__ = ["AsyncCompileMode", "FutureKernel", "active_mode"]
