"""What kernels for AMD GPUs import."""

from tegula.language.extra.hip import libdevice

__all__ = ["libdevice"]
