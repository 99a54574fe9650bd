"""Tensor descriptors that are made on the host and passed to a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tegula.errors import ArgumentError


@dataclass
class TensorDescriptor:
    """A strided tensor that a kernel loads and stores in blocks, clipped to its shape.

    The last stride must be 1, and the base and the other strides multiples of 16 bytes. The fields may be changed
    between launches, so each launch checks that.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]  # In elements.
    block_shape: Sequence[int]
    padding: str = "zero"  # What a load gives outside the shape: "zero" or "nan".
    round_f32_to_tf32: bool = False  # Whether loads round to the nearest tf32, where `dot` would truncate.

    def __post_init__(self) -> None:
        if not (1 <= len(self.shape) == len(self.strides) == len(self.block_shape) <= 5):
            raise ArgumentError(
                f"a descriptor needs 1 to 5 extents, and as many strides and block extents, not shape {self.shape}, "
                f"strides {self.strides} and block shape {self.block_shape}"
            )
        if self.padding not in ("zero", "nan"):
            raise ArgumentError(f"a descriptor's padding is 'zero' or 'nan', not {self.padding!r}")

    @staticmethod
    def from_tensor(
        tensor: Any, block_shape: Sequence[int], padding: str = "zero", round_f32_to_tf32: bool = False
    ) -> "TensorDescriptor":
        """Describes the whole of a PyTorch tensor, a NumPy array or a `DeviceArray`."""
        strides = tensor.stride() if hasattr(tensor, "stride") else [step // tensor.itemsize for step in tensor.strides]
        return TensorDescriptor(tensor, tensor.shape, strides, block_shape, padding, round_f32_to_tf32)
