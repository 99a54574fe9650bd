"""`triton.backends`: the table through which libraries ask which devices there are."""

from types import SimpleNamespace

from tegula._devices.driver import CpuDriver, CudaDriver, HIPDriver
from tegula._devices.driver import Driver as DriverBase
from tegula.compiler.backend import Backend as BaseBackend

from . import compiler

__all__ = ["BaseBackend", "DriverBase", "backends", "compiler"]

backends = {
    "nvidia": SimpleNamespace(compiler=BaseBackend, driver=CudaDriver),
    "amd": SimpleNamespace(compiler=BaseBackend, driver=HIPDriver),
    "cpu": SimpleNamespace(compiler=BaseBackend, driver=CpuDriver),
}
