"""Descriptors of tensors in which slices of unequal lengths lie end to end, as the tokens of several experts do.

An access names a slice by its start and length along the ragged axis, and is clipped to it as others are to the tensor.
"""

# Only the compiler knows the attributes of a kernel's values.
# mypy: ignore-errors

from collections.abc import Sequence
from typing import Any

import tegula.language as tl
from tegula.errors import ArgumentError
from tegula.runtime.jit import jit
from tegula.tools.tensor_descriptor import TensorDescriptor

__all__ = ["atomic_add_ragged", "create_ragged_descriptor", "load_ragged", "store_ragged"]


def create_ragged_descriptor(T: Any, block_shape: Sequence[int], ragged_dim: int = 0) -> TensorDescriptor:
    """Any axis but the last may be ragged. The descriptor is an ordinary one, since each access does the clipping."""
    rank = len(T.shape)
    if not (-rank <= ragged_dim < rank and ragged_dim % rank != rank - 1):
        raise ArgumentError(f"ragged_dim must be an axis before the last of {rank}, not {ragged_dim}")
    descriptor = TensorDescriptor.from_tensor(T, list(block_shape))
    descriptor._ragged_dim = ragged_dim  # For replays, since Triton's have another form.
    return descriptor


# `torch.compile` pastes these into modules of its own, so their annotations name only `tl` and built-ins.


@jit
def _slice_of(
    whole: tl.tensor_descriptor, start: tl.tensor, length: tl.tensor, axis: tl.constexpr
) -> tl.tensor_descriptor:
    tl.static_assert(axis >= 0 and axis < len(whole.shape) - 1, "ragged_dim must be an axis before the last")
    extent = tl.where(start < 0, 0, tl.maximum(tl.minimum(length, whole.shape[axis] - start), 0))
    shape = whole.shape[:axis] + (extent.to(tl.int32),) + whole.shape[axis + 1 :]  # noqa: RUF005
    base = whole.base + start * whole.strides[axis]
    return tl.make_tensor_descriptor(base, shape, whole.strides, whole.block_shape)


@jit
def load_ragged(
    TMA: tl.tensor_descriptor, slice_off: tl.tensor, slice_size: tl.tensor, coords: list, ragged_dim: tl.constexpr = 0
) -> tl.tensor:
    """The block at `coords`, which count from the slice's start. Outside the slice it is zero."""
    return _slice_of(TMA, slice_off, slice_size, ragged_dim).load(coords)


@jit
def store_ragged(
    TMA: tl.tensor_descriptor,
    slice_off: tl.tensor,
    slice_size: tl.tensor,
    coords: list,
    data: tl.tensor,
    ragged_dim: tl.constexpr = 0,
) -> None:
    _slice_of(TMA, slice_off, slice_size, ragged_dim).store(coords, data)


@jit
def atomic_add_ragged(
    TMA: tl.tensor_descriptor,
    slice_off: tl.tensor,
    slice_size: tl.tensor,
    coords: list,
    data: tl.tensor,
    ragged_dim: tl.constexpr = 0,
) -> None:
    _slice_of(TMA, slice_off, slice_size, ragged_dim).atomic_add(coords, data)
