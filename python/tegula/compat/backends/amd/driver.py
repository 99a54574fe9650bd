"""`triton.backends.amd.driver`."""

from tegula.runtime.driver import HIPDriver

__all__ = ["HIPDriver"]
