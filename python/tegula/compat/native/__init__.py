"""`triton._C`."""

from . import libtriton

__all__ = ["libtriton"]
