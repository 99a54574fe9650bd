"""`triton.backends.amd.driver`."""

from tegula._devices.driver import HIPDriver

__all__ = ["HIPDriver"]
