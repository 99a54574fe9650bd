"""`triton.backends.compiler`."""

from tegula._devices.targets import GPUTarget
from tegula.compiler.backend import Backend as BaseBackend

__all__ = ["BaseBackend", "GPUTarget"]
