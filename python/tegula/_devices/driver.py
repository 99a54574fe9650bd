"""`driver.active`, through which libraries ask about the machine. Launches ignore it: their arrays pick the device."""

import os
import sys
from collections.abc import Callable
from typing import Any

from tegula import _native
from tegula._devices import places
from tegula._devices.targets import GPUTarget, SimulatedCard, target_name, target_named
from tegula._devices.timing import do_bench


def _capability(card: GPUTarget) -> tuple[int, int]:
    """As PyTorch gives it: (9, 0) for sm_90, and (9, 4) for gfx942."""
    if isinstance(card.arch, int):
        return divmod(card.arch, 10)
    digits = card.arch.removeprefix("gfx")
    return int(digits[:-2]), int(digits[-2], 16)


def _active_backend() -> str:
    if _native.host_target_requested():
        return "cpu"
    # PyTorch remembers the answer across a fork, after which the driver cannot be started.
    torch = sys.modules.get("torch")
    if torch and hasattr(torch, "cuda") and torch.cuda.is_available():
        return "hip" if torch.version.hip else "cuda"  # Its builds for ROCm call their devices "cuda" too.
    return "hip" if _native.has_amd_gpus() else "cuda" if _native.gpu_count() else "cpu"


class Driver:
    @classmethod
    def is_active(cls) -> bool:
        raise NotImplementedError

    def get_current_target(self) -> GPUTarget:
        raise NotImplementedError

    def get_current_device(self) -> int:
        raise NotImplementedError

    def get_active_torch_device(self) -> Any:
        raise NotImplementedError

    def _place(self, device: int | None) -> int:
        raise NotImplementedError

    @property
    def utils(self) -> "Driver":
        return self

    def get_current_stream(self, device: int | None = None) -> int:
        return places.current_stream(self._place(device))

    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        facts = _native.device_at(self._place(device)).properties
        return {
            # The host has no such limit; libraries that size their tiles by it get an A100's.
            "max_shared_mem": facts.shared_bytes_per_block or 163 * 1024,
            "max_num_regs": facts.registers_per_block or 65536,
            "multiprocessor_count": facts.multiprocessors,
            "warpSize": facts.lanes or 32,
            "sm_clock_rate": facts.clock_khz,
            "mem_clock_rate": facts.memory_clock_khz,
            "mem_bus_width": facts.memory_bus_bits,
        }

    def get_device_interface(self) -> Any:
        import torch

        return torch.cpu if self._place(None) == places.ON_HOST else torch.cuda

    def get_benchmarker(self) -> Callable[..., Any]:
        return do_bench

    def get_empty_cache_for_benchmark(self) -> Any:
        import torch

        return torch.empty(256 << 20, dtype=torch.uint8, device=self.get_active_torch_device())

    def clear_cache(self, cache: Any) -> None:
        cache.zero_()


class _GpuDriver(Driver):
    def get_current_target(self) -> GPUTarget:
        return target_named(_native.device_at(self.get_current_device()).target)

    def get_current_device(self) -> int:
        torch = places.torch_with_cuda()
        return int(torch.cuda.current_device()) if torch else _native.current_gpu()

    def set_current_device(self, device: int) -> None:
        self.get_device_interface().set_device(device)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", self.get_current_device())

    def _place(self, device: int | None) -> int:
        return self.get_current_device() if device is None else device


class CudaDriver(_GpuDriver):
    @classmethod
    def is_active(cls) -> bool:
        return _active_backend() == "cuda"

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return divmod(_native.device_at(self._place(device)).properties.capability, 10)


class HIPDriver(_GpuDriver):
    @classmethod
    def is_active(cls) -> bool:
        return _active_backend() == "hip"

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return _capability(target_named(self.get_device_properties(device)["arch"]))

    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        architecture = _native.device_at(self._place(device)).properties.architecture
        return super().get_device_properties(device) | {"arch": architecture}


class CpuDriver(Driver):
    """Stands for all the targets that run on host memory. Under a simulator it describes the simulated card."""

    @classmethod
    def is_active(cls) -> bool:
        return _active_backend() == "cpu"

    def get_current_target(self) -> GPUTarget:
        target = target_named(_native.device_at(places.ON_HOST).target)
        return target if isinstance(target, SimulatedCard) else GPUTarget("cpu", os.uname().machine, 32)

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        card = self.get_current_target()
        return (0, 0) if card.backend == "cpu" else _capability(card)

    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        facts, card = super().get_device_properties(device), self.get_current_target()
        if card.backend == "hip":
            facts["arch"] = card.arch
        if card.backend != "cpu":
            facts |= {"max_shared_mem": _native.shared_bytes_of(target_name(card)), "warpSize": card.warp_size}
        return facts

    def get_current_device(self) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def _place(self, device: int | None) -> int:
        return places.ON_HOST


class DriverConfig:
    def __init__(self) -> None:
        self._drivers = {"cuda": CudaDriver(), "hip": HIPDriver(), "cpu": CpuDriver()}
        self._active: Driver | None = None

    @property
    def default(self) -> Driver:
        return self._drivers[_active_backend()]

    _default = default  # PyTorch reads it.

    @property
    def active(self) -> Driver:
        return self._active or self.default

    def set_active(self, driver: Driver) -> None:
        self._active = driver

    def reset_active(self) -> None:
        self._active = None


driver = DriverConfig()
