"""Has PyTorch report one NVIDIA card, whose work is done on the host, for libraries that ask before they launch."""

import importlib
import os
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from outside_tests import card_tensors
from outside_tests.obstacles import NeedsCard

_MEMORY = 80 << 30


def _always(value: object) -> Any:
    return lambda *_, **__: value


class _Queue(nullcontext[None]):
    """A stream or an event. Work on the host is over when its call returns, so there is nothing to wait for."""

    cuda_stream = 0
    device = torch.device("cuda", 0)
    synchronize = wait = wait_stream = wait_event = record = _always(None)
    query = _always(True)

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()

    def record_event(self, *_: object) -> "_Queue":
        return self


class _Graph:
    def __init__(self, *_: object, **__: object) -> None:
        raise NeedsCard("a CUDA graph")


class _Generator(torch.Generator):  # type: ignore[misc]
    def __new__(cls, device: object = None) -> Any:
        return super().__new__(cls)


def _refuse_cuda_builds(event: str, details: tuple[Any, ...]) -> None:
    """They take minutes, and nothing could run the result."""
    if event == "subprocess.Popen":
        program, words = os.path.basename(str(details[0])), details[1]
        if program in ("ninja", "nvcc") and "--version" not in words:
            raise RuntimeError(f"a CUDA operator that {program} would build")


def _needs_card(*_: object, **__: object) -> NoReturn:
    raise NeedsCard("the CUDA runtime")


def install(capability: int) -> None:
    # It lists PyTorch's functions as it is imported, and must find the real ones.
    importlib.import_module("torch._dynamo.trace_rules").get_torch_obj_rule_map()
    major, minor = divmod(capability, 10)
    properties = SimpleNamespace(
        name=f"NVIDIA sm_{capability}",
        gcnArchName="",
        major=major,
        minor=minor,
        total_memory=_MEMORY,
        multi_processor_count=132,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        shared_memory_per_block_optin=227 << 10,
        shared_memory_per_multiprocessor=228 << 10,
        L2_cache_size=50 << 20,
        shared_memory_per_block=48 << 10,
        is_integrated=False,
        warp_size=32,
    )
    stream = _Queue()
    for module in (torch.cuda, torch.accelerator):
        vars(module).update(
            is_available=_always(True),
            device_count=_always(1),
            current_stream=_always(stream),
            set_stream=_always(None),
            synchronize=_always(None),
            empty_cache=_always(None),
        )
    vars(torch.cuda).update(
        _lazy_init=_needs_card,
        current_device=_always(0),
        get_device_capability=_always((major, minor)),
        get_device_name=_always(properties.name),
        get_device_properties=_always(properties),
        mem_get_info=_always((_MEMORY, _MEMORY)),
        is_bf16_supported=_always(True),
        is_current_stream_capturing=_always(False),
        default_stream=_always(stream),
        get_rng_state=lambda *_: torch.get_rng_state(),
        set_rng_state=lambda state, *_: torch.set_rng_state(state),
        CUDAGraph=_Graph,
        **dict.fromkeys(("Stream", "Event", "stream", "device"), _Queue),
        set_device=_always(None),
        manual_seed=torch.default_generator.manual_seed,
    )
    vars(torch.accelerator).update(
        current_device_index=_always(0),
        get_memory_info=_always((_MEMORY, _MEMORY)),
        device_index=_Queue,
        set_device_index=_always(None),
        empty_host_cache=_always(None),
    )
    torch.Generator = _Generator
    torch.Tensor.record_stream = _always(None)
    torch.Tensor.pin_memory = lambda tensor: tensor
    torch.Tensor.is_pinned = lambda tensor: not tensor.is_cuda
    sys.addaudithook(_refuse_cuda_builds)
    card_tensors.install()
