"""Tells `torch.compile` which arguments a kernel writes.

PyTorch finds that out by walking Triton's MLIR. It is given the smallest module that leads it to Tegula's own answer:
one function, with a load for each parameter that may be read and a store for each that may be written.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tegula.errors import UnsupportedError

Effect = tuple[bool, bool]  # Whether an operand may be read, and whether it may be written.


class _Entity:
    """A value or a region."""

    def id(self) -> int:
        return id(self)


class _Block(_Entity):
    def __init__(self, argument_count: int) -> None:
        self._arguments = [_Entity() for _ in range(argument_count)]
        self._region = _Entity()

    def get_num_arguments(self) -> int:
        return len(self._arguments)

    def get_argument(self, index: int) -> _Entity:
        return self._arguments[index]

    def get_parent(self) -> _Entity:
        return self._region


class _Op:
    def __init__(
        self,
        name: str,
        block: _Block | None,
        operands: Sequence[_Entity] = (),
        regions: Sequence[_Entity] = (),
        symbol: str = "",
    ) -> None:
        self.get_name = lambda: name
        self.get_block = lambda: block
        self.get_num_operands, self.get_operand = operands.__len__, operands.__getitem__
        self.get_num_regions, self.get_region = regions.__len__, regions.__getitem__
        self.get_num_results = lambda: 0
        self.get_str_attr = lambda key: symbol


class Summary:
    def __init__(self, kernel: str, effects: Mapping[str, Sequence[Effect]], passed: Sequence[str]) -> None:
        """`passed` names the parameters that PyTorch does not take for constants."""
        for name in effects.keys() - passed:
            if any(written for _, written in effects[name]):
                # PyTorch takes any error to mean that every tensor is written.
                raise UnsupportedError(f"{kernel} writes through '{name}', which PyTorch does not see as a tensor")
        self._name = kernel
        self._slots = [effect for name in passed for effect in effects[name]]

    def include(self, other: "Summary") -> None:
        """Adds what the kernel does under other constants."""
        pairs = zip(self._slots, other._slots, strict=True)
        self._slots = [(ours[0] or theirs[0], ours[1] or theirs[1]) for ours, theirs in pairs]

    def verify(self) -> bool:
        return True

    def walk(self, visit: Callable[[Any], object]) -> None:
        body = _Block(len(self._slots))
        for index, (read, written) in enumerate(self._slots):
            # A lone store would invite PyTorch to fuse into it, which is sound only for one plain store.
            for name in ["tt.load"] * read + ["tt.store"] * (2 * written):
                visit(_Op(name, body, [body.get_argument(index)]))
        visit(_Op("tt.return", body))
        visit(_Op("tt.func", None, regions=[body.get_parent()], symbol=self._name))
