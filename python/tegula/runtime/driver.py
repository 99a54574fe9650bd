"""`triton.runtime.driver`."""

from tegula._devices.driver import CpuDriver, CudaDriver, Driver, DriverConfig, HIPDriver, driver
from tegula._devices.targets import GPUTarget

__all__ = ["CpuDriver", "CudaDriver", "Driver", "DriverConfig", "GPUTarget", "HIPDriver", "driver"]
