"""Keeps Inductor's trial runs of a hand-written kernel off the user's tensors.

Inductor tunes such a kernel itself, and copies only the arguments that `restore_value` names. It matches those to the
arguments by position, and takes each for a tensor, so a longer list would not serve. Its `bench`, through which every
trial goes, is given private copies of what the configuration at hand writes.
"""

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tegula.compiler import CompiledKernel
from tegula.tools.tensor_descriptor import TensorDescriptor

# What a configuration scores that cannot be tried. Infinity would say that it cannot run.
_UNTIMED = 1e9
_ALIGNMENT = 16


def protect_arguments(heuristics: ModuleType) -> None:
    """Takes `torch._inductor.runtime.triton_heuristics`."""
    tuner_class = heuristics.CachingAutotuner
    bench = tuner_class.bench

    @functools.wraps(bench)
    def bench_on_copies(tuner: Any, launcher: Any, *args: Any, **kwargs: Any) -> Any:
        if not tuner.custom_kernel:
            return bench(tuner, launcher, *args, **kwargs)
        named = dict(zip(inspect.signature(launcher).parameters, args, strict=False))
        kernel = next((item for item in launcher.__globals__.values() if isinstance(item, CompiledKernel)), None)
        copies = _Copies(kernel, named | kwargs)
        if not copies.suffice():
            return _UNTIMED

        @functools.wraps(launcher)
        def launch_afresh(*values: Any, **keywords: Any) -> Any:
            copies.refresh()
            return launcher(*values, **keywords)

        return bench(
            tuner, launch_afresh, *map(copies.stand_in, args), **{k: copies.stand_in(v) for k, v in kwargs.items()}
        )

    tuner_class.bench = bench_on_copies


class _Copies:
    """Of the tensors that a kernel writes: of the stretch of storage that each spans, and no more."""

    def __init__(self, kernel: CompiledKernel | None, named: dict[str, Any]) -> None:
        self._torch: Any = sys.modules["torch"]
        # Inductor's static launcher keeps no kernel of ours to ask.
        accesses = kernel._accesses(named) if kernel else [(leaf, True, True) for leaf in _leaves_of([*named.values()])]
        self._written: dict[int, Any] = {
            id(value): value for value, _, written in accesses if written and self._is_tensor(value)
        }
        self._read = [value for value, read, _ in accesses if read and self._is_tensor(value)]
        self._writes_elsewhere = kernel is not None and any(
            written and (kernel._facts["uses_raw_pointers"] or not self._is_tensor(value))
            for value, _, written in accesses
        )
        self._stand_ins: dict[int, Any] = {}
        self._refreshes: list[Callable[[], object]] = []

    def suffice(self) -> bool:
        """Makes them. Returns whether a trial then leaves no trace."""
        if self._writes_elsewhere or not self._have_room():
            return False
        try:
            for tensor in self._written.values():
                self._copy(tensor)
        except (self._torch.OutOfMemoryError, MemoryError):
            return False
        return True

    def refresh(self) -> None:
        """A count that went on rising from trial to trial could lead the kernel out of bounds."""
        for refresh in self._refreshes:
            refresh()

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, TensorDescriptor):
            value = copy.copy(value)
            value.base = self.stand_in(value.base)
        elif isinstance(value, tuple):
            value = getattr(value, "_make", tuple)(map(self.stand_in, value))
        return self._stand_ins.get(id(value), value)

    def _is_tensor(self, value: object) -> bool:
        return isinstance(value, self._torch.Tensor)

    def _have_room(self) -> bool:
        """A GPU refuses what it lacks, but the host grants it and later kills the process."""
        needed = sum(_span_of(tensor) * tensor.element_size() for tensor in self._written.values() if tensor.is_cpu)
        return 2 * needed <= _free_host_bytes()

    def _copy(self, tensor: Any) -> None:
        span, lead = _span_of(tensor), tensor.data_ptr() % _ALIGNMENT // tensor.element_size()
        original = tensor.detach().as_strided((span,), (1,))
        private = original.new_empty(lead + span)[lead:].copy_(original)
        self._stand_ins[id(tensor)] = private.as_strided(tensor.shape, tensor.stride())
        if any(tensor is other for other in self._read):
            self._refreshes.append(functools.partial(private.copy_, original))


def _span_of(tensor: Any) -> int:
    """In elements, from the first to the last."""
    reach = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int(reach + 1) if tensor.numel() else 0


def _leaves_of(value: Any) -> list[Any]:
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in _leaves_of(item)]
    return [value.base if isinstance(value, TensorDescriptor) else value]


def _free_host_bytes() -> int:
    with open("/proc/meminfo") as facts:
        return next(int(line.split()[1]) << 10 for line in facts if line.startswith("MemAvailable:"))
