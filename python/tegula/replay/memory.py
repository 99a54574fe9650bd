"""A recorded launch's arrays, made again as PyTorch's tensors."""

from collections.abc import Iterator
from typing import Any

import torch

from tegula.replay.recording import ALIGNMENT, Array, Launch, is_float
from tegula.runtime._arguments import SPELLINGS, size_of

CHUNK = 1 << 24  # So many elements at a time bound the temporaries.
_UNWRITTEN = 0x5A  # In every type, an unlikely result.
# Of several types with one spelling, the first.
_DTYPES = {spelling: getattr(torch, name) for name, spelling in reversed(SPELLINGS.items()) if hasattr(torch, name)}
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def dtype_of(element: str) -> Any:
    """Bytes, for a type that PyTorch lacks."""
    return _DTYPES.get(element, torch.uint8)


def bits_of(raw: Any, element: str) -> Any:
    """Bytes as integers as wide as the element. Only a copy of them, if they are not aligned for that."""
    size = size_of(element)
    raw = raw[: len(raw) // size * size]
    return (raw.clone() if raw.storage_offset() % size else raw).view(_INTEGERS[size])


def _bytes(content: bytes) -> Any:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


class Memory:
    def __init__(self, launch: Launch, *, is_hollow: bool = False) -> None:
        """Hollow arrays have their types and alignment, which is enough to compile for, and no contents."""
        self._launch, self._is_hollow = launch, is_hollow
        sizes = [2 * ALIGNMENT if is_hollow else block.size for block in launch.blocks]
        self.blocks = [self._allocate(size, block.is_on_host) for size, block in zip(sizes, launch.blocks, strict=True)]
        if not is_hollow:
            self._fill()
        self._initial = [block.clone() for block in self.blocks]

    def array(self, number: int) -> tuple[Any, str]:
        """A kernel takes only an array's address and type, so this is flat, and as long as its block allows."""
        array = self._launch.arrays[number]
        raw = self.blocks[array.block][array.offset % ALIGNMENT if self._is_hollow else array.offset :]
        dtype, size = dtype_of(array.element), size_of(array.element)
        if array.offset % size:  # Only on the host.
            return torch.frombuffer(raw.numpy(), dtype=dtype, count=len(raw) // size), array.element
        return raw[: len(raw) // size * size].view(dtype), array.element

    def changed(self) -> list[int]:
        """The numbers of the blocks that are no longer as they began."""
        pairs = enumerate(zip(self.blocks, self._initial, strict=True))
        return [number for number, (block, initial) in pairs if not torch.equal(block, initial)]

    def restore(self, numbers: list[int]) -> None:
        for number in numbers:
            self.blocks[number].copy_(self._initial[number])

    def initial(self, number: int) -> Any:
        return self._initial[number]

    def regions(self, number: int) -> Iterator[tuple[Array, slice]]:
        """The parts of a block, each with the array whose type it has. Later ones may lie inside earlier ones."""
        arrays = [array for array in self._launch.arrays if array.block == number]
        if len({array.element for array in arrays}) == 1:
            yield arrays[0], slice(arrays[0].offset % size_of(arrays[0].element), None)
        else:
            yield from ((array, slice(*array.span)) for array in arrays)

    def _allocate(self, size: int, is_on_host: bool) -> Any:
        is_pinned = is_on_host and not self._launch.is_on_host
        device = "cpu" if is_on_host or self._launch.is_on_host else "cuda"
        raw = torch.full((size + ALIGNMENT,), _UNWRITTEN, dtype=torch.uint8, device=device, pin_memory=is_pinned)
        return raw[-raw.data_ptr() % ALIGNMENT :][:size]

    def _fill(self) -> None:
        torch.manual_seed(0)
        for number, block in enumerate(self.blocks):
            array, region = next(self.regions(number))
            if array.span[1] - array.span[0] < len(block) - 2 * ALIGNMENT:
                _draw(block[region], array)
        for array in self._launch.arrays:
            if not array.kept:
                _draw(self.blocks[array.block][slice(*array.span)], array)
        for array in self._launch.arrays:
            if array.kept:
                start, content = array.kept
                self.blocks[array.block][start : start + len(content)] = _bytes(content)


def _draw(raw: Any, array: Array) -> None:
    """Values of the array's own, so variances stay positive and indices in range."""
    if not array.sample:
        return
    size = size_of(array.element)
    pool = bits_of(_bytes(array.sample), array.element)
    if is_float(array.element):  # A few of these, spread everywhere, would leave no result to compare.
        finite = pool.view(dtype_of(array.element)).double().isfinite()
        pool = pool[finite] if finite.any() else pool
    pool = pool.to(raw.device)
    for chunk in raw[: len(raw) // size * size].split(CHUNK * size):
        chosen = torch.randint(len(pool), (len(chunk) // size,), dtype=torch.int32, device=raw.device)
        chunk.copy_(pool[chosen].view(torch.uint8))
