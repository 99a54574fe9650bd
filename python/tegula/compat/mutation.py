"""Keeps `torch.compile` from missing a write: one of a tuned kernel's later configurations, or one inside a tuple."""

import functools
from contextlib import suppress
from types import ModuleType
from typing import Any

from tegula.errors import CompileTimeAssertionFailure, UnsupportedError
from tegula.runtime.autotuner import Autotuner
from tegula.tools.tensor_descriptor import TensorDescriptor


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
