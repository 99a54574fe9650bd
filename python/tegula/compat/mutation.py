"""Tells `torch.compile` which arguments a kernel writes.

PyTorch finds that out by walking Triton's MLIR. It is given the smallest module that leads it to Tegula's own answer:
one function, with a load for each parameter that may be read and a store for each that may be written.
"""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from tegula import _native
from tegula.compiler.source import ASTSource
from tegula.errors import CompileTimeAssertionFailure, UnsupportedError
from tegula.runtime.autotuner import Autotuner
from tegula.tools.tensor_descriptor import TensorDescriptor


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
        self._name = source.name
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


def find_every_write(wrappers: ModuleType) -> None:
    """Takes `torch._higher_order_ops.triton_kernel_wrap`."""
    _summarize_all_configurations(wrappers)
    _refuse_hidden_tensors(wrappers)


def _summarize_all_configurations(wrappers: Any) -> None:
    """PyTorch would take what a tuned kernel's first configuration writes for what the winner does."""
    summarize = wrappers.generate_ttir

    @functools.wraps(summarize)
    def summarize_all(kernel: Any, kwargs: dict[str, Any], *rest: Any, **keywords: Any) -> Any:
        if not isinstance(kernel, Autotuner) or not kernel.configs:
            return summarize(kernel, kwargs, *rest, **keywords)
        # Inductor has put the first one's constants among the arguments.
        common = {name: value for name, value in kwargs.items() if name not in kernel.configs[0].kwargs}
        results = []
        for config in kernel.configs:
            with suppress(CompileTimeAssertionFailure):  # It cannot win.
                results.append(summarize(kernel.fn, {**common, **config.kwargs}, *rest, **keywords))
        if not results:
            return summarize(kernel, kwargs, *rest, **keywords)
        for summary, _ in results[1:]:
            results[0][0].include(summary)
        return results[0]

    wrappers.generate_ttir = summarize_all


def _refuse_hidden_tensors(wrappers: Any) -> None:
    """`wrap_triton` keeps a tuple or a descriptor out of the graph, as a constant. A write to a tensor in there goes
    unseen, and the launch may be dropped as dead."""
    import torch
    from torch.utils._pytree import tree_leaves

    keep = wrappers.KernelSideTable.add_constant_args

    @functools.wraps(keep)
    def keep_constants(table: Any, args: dict[str, Any]) -> Any:
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FUNCTIONAL) is not None:
            for name, value in args.items():
                if any(isinstance(leaf, torch.Tensor | TensorDescriptor) for leaf in tree_leaves(value)):
                    raise UnsupportedError(
                        f"PyTorch cannot trace the tensors inside the argument '{name}' of a kernel under wrap_triton. "
                        "Pass each as an argument of its own, or use torch.library.custom_op."
                    )
        return keep(table, args)

    wrappers.KernelSideTable.add_constant_args = keep_constants
