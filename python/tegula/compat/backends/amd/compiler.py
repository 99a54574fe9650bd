"""`triton.backends.amd.compiler`."""

from collections.abc import Callable
from typing import Any

from tegula.compat.backends._options import options_class
from tegula.compiler.backend import Backend as HIPBackend

__all__ = ["HIPBackend", "HIPOptions", "get_min_dot_size"]

HIPOptions = options_class("HIPOptions", __name__, without={"launch_pdl", "maxnreg", "ptx_options", "ptx_version"})


def get_min_dot_size(target: object) -> Callable[[Any, Any], tuple[int, int, int]]:
    """The least M, N and K of a `dot`."""
    return lambda lhs, rhs: (1, 1, 1)
