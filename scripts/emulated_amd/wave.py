"""One wave's registers, as the emulator keeps them."""

import ctypes
import functools
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emulated_amd.code_object import CodeObject
from emulated_amd.emulator import Emulator

Words = NDArray[np.uint32]
_EXEC, _PC = 126, 256
_VCC = "s[106:107]"
_GARBAGE = 0xFFC0DEAD


class Wave:
    def __init__(
        self,
        emulator: Emulator,
        code: CodeObject,
        place: tuple[int, ...],
        first_thread: int,
        arguments: int,
        shared: NDArray[np.uint8],
    ) -> None:
        self.lanes, self.shared = emulator.lanes, shared
        threads, registers = first_thread + self.lanes, code.user_registers(arguments)
        block = first_thread, threads, threads, 1, 1
        self._state = emulator.module._init_wave(
            code.entry,
            *block,
            arguments,
            code.resources,
            code.private_bytes,
            emulator.family,
            *place,
            registers,
            self.lanes,
        )
        self.scalars: Words = np.frombuffer(self._state._sgpr_mv, np.uint32)
        self.vectors: Words = np.frombuffer(self._state._vgpr_mv, np.uint32).reshape(-1, self.lanes)
        self.vectors[1:] = _GARBAGE
        self.accumulators = np.full_like(self.vectors, _GARBAGE)
        self._private = np.zeros(code.private_bytes * self.lanes + 16, np.uint8)
        self.counter = self._state._sgpr_mv[_PC : _PC + 2].cast("B").cast("Q")
        arrays: list[Any] = [self.scalars, self.vectors, None, shared, self._private, self.accumulators]
        self._addresses = [ctypes.c_uint64(0 if array is None else array.ctypes.data) for array in arrays]
        self.buffers = _Selections(self._addresses)
        # For each access to global memory that no wait has covered, what is left to do.
        self.under_way: deque[Callable[[], None] | None] = deque()

    @property
    def mask(self) -> Words:
        return self.scalars[_EXEC : _EXEC + self.lanes // 32]

    @property
    def active(self) -> NDArray[np.bool_]:
        return np.unpackbits(self.mask.view(np.uint8), bitorder="little").view(np.bool_)

    def __getitem__(self, operand: str) -> Words:
        """The registers that are written as v7, a[0:3] or s[4:7], or as vcc."""
        operand = _VCC if operand == "vcc" else operand
        return {"s": self.scalars, "v": self.vectors, "a": self.accumulators}[operand[0]][_span_of(operand)]


class _Selections(dict[tuple[int, ...], list[ctypes.c_uint64]]):
    def __init__(self, addresses: list[ctypes.c_uint64]) -> None:
        self._addresses = addresses

    def __missing__(self, wanted: tuple[int, ...]) -> list[ctypes.c_uint64]:
        return self.setdefault(wanted, [self._addresses[index] for index in wanted])


@functools.cache
def _span_of(operand: str) -> slice:
    numbers = re.findall(r"\d+", operand)
    return slice(int(numbers[0]), int(numbers[-1]) + 1)
