"""`triton.backends`: the table through which libraries ask which devices there are."""

from types import SimpleNamespace

from tegula.compiler.backend import Backend as BaseBackend
from tegula.runtime.driver import CpuDriver, CudaDriver, HIPDriver
from tegula.runtime.driver import Driver as DriverBase

from . import compiler

__all__ = ["BaseBackend", "DriverBase", "backends", "compiler"]

backends = {
    "nvidia": SimpleNamespace(compiler=BaseBackend, driver=CudaDriver),
    "amd": SimpleNamespace(compiler=BaseBackend, driver=HIPDriver),
    "cpu": SimpleNamespace(compiler=BaseBackend, driver=CpuDriver),
}
