"""Helpers for preparing a kernel's arguments."""

from tegula.tools import tensor_descriptor

__all__ = ["tensor_descriptor"]
