"""`triton.backends.compiler`."""

from tegula.compiler.backend import Backend as BaseBackend
from tegula.runtime.driver import GPUTarget

__all__ = ["BaseBackend", "GPUTarget"]
