"""PyTorch tensors of the two microscaling formats that `tl.dot_scaled` reads, for making and checking its inputs."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tegula.errors import ArgumentError

_E2M1_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_E8M0_BIAS = 127
_E8M0_NAN = 255


class _Codes:
    """One code for each element, in the bytes of `data`."""

    def __init__(self, data: Any = None, size: int | Sequence[int] | None = None, device: Any = None) -> None:
        """Takes values to round to the format, or a size for `random` to fill."""
        if data is not None:
            self.data = self._encode(data.float())
            size, device = data.shape, data.device
        if size is None:
            raise ArgumentError(f"{type(self).__name__} needs data or a size")
        self.size = tuple(size) if isinstance(size, Sequence) else (size,)
        self.device = device

    def _encode(self, values: Any) -> Any:
        raise NotImplementedError

    def _draw(self, lowest: int, highest: int) -> None:
        self.data = torch.randint(lowest, highest + 1, self.size, dtype=torch.uint8, device=self.device)

    def _look_up(self, table: Sequence[float], dtype: Any) -> Any:
        return torch.tensor(table, dtype=dtype, device=self.data.device)[self.data.long()]


class MXFP4Tensor(_Codes):
    """e2m1 numbers: a sign, two exponent bits and one fraction bit."""

    def random(self) -> "MXFP4Tensor":
        self._draw(0, 15)
        return self

    def to(self, dtype: Any) -> Any:
        return self._look_up([sign * magnitude for sign in (1, -1) for magnitude in _E2M1_MAGNITUDES], dtype)

    def to_packed_tensor(self, dim: int) -> Any:
        """Two codes to a byte along `dim`, the first in the low half."""
        codes = self.data.movedim(dim, -1)
        codes = torch.nn.functional.pad(codes, (0, codes.shape[-1] % 2))
        return (codes[..., ::2] | codes[..., 1::2] << 4).movedim(-1, dim).contiguous()

    def unpack_packed_tensor(self, packed_tensor: Any, dim: int, original_shape: Sequence[int]) -> Any:
        pairs = packed_tensor.movedim(dim, -1)
        codes = torch.stack((pairs & 15, pairs >> 4), -1).flatten(-2)
        return codes[..., : original_shape[dim]].movedim(-1, dim).contiguous()

    def _encode(self, values: Any) -> Any:
        """To the nearest, ties to the even code. The format has no infinity or NaN, so those saturate."""
        codes = values.signbit().to(torch.uint8) << 3
        magnitudes = values.abs().nan_to_num(math.inf)
        for code in range(1, len(_E2M1_MAGNITUDES)):
            halfway = (_E2M1_MAGNITUDES[code - 1] + _E2M1_MAGNITUDES[code]) / 2
            codes += magnitudes > halfway if code % 2 else magnitudes >= halfway
        return codes


class MXScaleTensor(_Codes):
    """e8m0 scales: the powers of two from 2^-127 to 2^127, and NaN."""

    def random(self, low: float | None = None, high: float | None = None) -> "MXScaleTensor":
        lowest = 0 if low is None else max(int(math.log2(low)) + _E8M0_BIAS, 0)
        highest = _E8M0_NAN - 1 if high is None else min(int(math.log2(high)) + _E8M0_BIAS, _E8M0_NAN - 1)
        self._draw(lowest, highest)
        return self

    def to(self, dtype: Any) -> Any:
        return self._look_up([*(2.0 ** (code - _E8M0_BIAS) for code in range(_E8M0_NAN)), math.nan], dtype)

    def _encode(self, values: Any) -> Any:
        """Rounds down. What is not positive and finite becomes NaN."""
        exponents = (values.view(torch.int32) >> 23).to(torch.uint8)
        return exponents.masked_fill(~(values > 0), _E8M0_NAN)
