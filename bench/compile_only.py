"""Compiles what a program would launch, for the target in TEGULA_TARGET, with no device and no memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import torch.fx.experimental._config as shapes
import triton


@contextmanager
def compiling_only(multiprocessors: int = 132) -> Iterator[list[Any]]:
    """Launches run nothing, and add their kernels to the list. Tensors may be on the device "meta"."""
    compiled: list[Any] = []
    run = triton.JITFunction.run

    def compile_instead(*arguments: Any, **keywords: Any) -> None:
        compiled.append(run(*arguments, **keywords | {"warmup": True}))

    card = SimpleNamespace(multi_processor_count=multiprocessors)
    with (
        mock.patch.object(triton.JITFunction, "run", compile_instead),
        mock.patch.object(torch.cuda, "get_device_properties", lambda _: card),
        shapes.patch(meta_nonzero_assume_all_nonzero=True),
    ):
        yield compiled
