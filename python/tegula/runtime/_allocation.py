"""Triton asks its user for scratch memory on the device. Tegula's kernels need none."""

from collections.abc import Callable
from contextvars import ContextVar

Allocator = Callable[[int, int, int | None], object]

# Libraries read it to see whether somebody has already set one.
_allocator: ContextVar[Allocator | None] = ContextVar("allocator", default=None)


def set_allocator(allocator: Allocator) -> None:
    """Accepted for compatibility. It is never called: descriptors that a kernel makes take no memory."""
    _allocator.set(allocator)
