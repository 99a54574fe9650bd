"""Triton asks its user for scratch memory on the device. Tegula's kernels need none."""

from collections.abc import Callable
from contextvars import ContextVar

Allocator = Callable[[int, int, int | None], object]


class NullAllocator:
    """What is set until somebody sets another."""

    def __call__(self, size: int, alignment: int, stream: int | None) -> object:
        raise RuntimeError("no allocator has been set")


_NONE_SET = NullAllocator()
# Libraries read it, to put it back after setting their own.
_allocator: ContextVar[Allocator] = ContextVar("allocator", default=_NONE_SET)


def set_allocator(allocator: Allocator) -> None:
    """Accepted for compatibility. It is never called: descriptors that a kernel makes take no memory."""
    _allocator.set(allocator)
