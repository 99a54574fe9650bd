"""Tells `torch.compile` which arguments a kernel writes.

PyTorch finds that out by walking Triton's MLIR. It is given the smallest module that leads it to Tegula's own answer:
one function, with a load for each parameter that may be read and a store for each that may be written.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tegula import _native
from tegula.compiler.source import ASTSource
from tegula.errors import UnsupportedError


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
    def __init__(self, source: ASTSource, target: str) -> None:
        effects = _effects_by_parameter(source, target)
        passed = [name for index, name in enumerate(source.fn.arg_names) if (index,) not in source.constants]
        for name in effects.keys() - passed:
            if any(written for _, written in effects[name]):
                # PyTorch takes any error to mean that every tensor is written.
                raise UnsupportedError(f"{source.name} writes through '{name}', which PyTorch does not see as a tensor")
        slots = [effect for name in passed for effect in effects[name]]
        body = _Block(len(slots))
        self._ops = []
        for index, (read, written) in enumerate(slots):
            # A lone store would invite PyTorch to fuse into it, which is sound only for one plain store.
            names = ["tt.load"] * read + ["tt.store"] * (2 * written)
            self._ops += [_Op(name, body, [body.get_argument(index)]) for name in names]
        self._ops += [_Op("tt.return", body), _Op("tt.func", None, regions=[body.get_parent()], symbol=source.name)]

    def verify(self) -> bool:
        return True

    def walk(self, visit: Callable[[Any], object]) -> None:
        for op in self._ops:
            visit(op)


def _effects_by_parameter(source: ASTSource, target: str) -> dict[str, list[tuple[bool, bool]]]:
    # PyTorch makes up values for the run-time scalars. Folding them could hide a store.
    spellings = [source.signature[name] for name in source.fn.arg_names]
    constants = {
        path: value
        for path, value in source.constants.items()
        if spellings[path[0]] == "constexpr" or isinstance(spellings[path[0]], tuple)
    }
    general = ASTSource(source.fn, source.signature, constants)
    lowered = _native.lower(general.fn, general._arguments(), target, {})
    effects: dict[str, list[tuple[bool, bool]]] = {name: [] for name in source.fn.arg_names}
    for (name, _), effect in zip(general._operands({}), lowered.effects(), strict=True):
        effects[name].append(effect)
    return effects
