"""`triton.backends.nvidia.driver`."""

import os

from tegula import _native
from tegula._devices.driver import CudaDriver

__all__ = ["CudaDriver", "CudaUtils", "libcuda_dirs"]

CudaUtils = CudaDriver


def libcuda_dirs() -> list[str]:
    """The folder of the NVIDIA driver's library, if there is one."""
    _native.gpu_count()  # Loads it.
    with open("/proc/self/maps") as mappings:
        return sorted({os.path.dirname(line.split(maxsplit=5)[-1]) for line in mappings if "/libcuda.so" in line})
