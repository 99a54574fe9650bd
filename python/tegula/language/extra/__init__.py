"""Functions beyond the core language."""

from tegula.language.extra import cuda, hip, libdevice

__all__ = ["cuda", "hip", "libdevice"]
