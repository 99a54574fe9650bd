"""Questions about the target: in a kernel the one that it is compiled for, and elsewhere the current one."""

from collections.abc import Callable
from typing import Any

from tegula._devices.driver import driver
from tegula.language._symbolic import Builtin, marker


def current_target() -> Any:
    return driver.active.get_current_target()


def _question(outside_kernels: Callable[..., bool]) -> Builtin:
    builtin = marker(f"target_info.{outside_kernels.__name__}")
    builtin._outside_kernels = outside_kernels
    return builtin


@_question
def is_cuda() -> bool:
    return bool(current_target().backend == "cuda")


@_question
def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    return bool(is_cuda() and current_target().arch >= major * 10 + minor)


@_question
def is_hip() -> bool:
    return bool(current_target().backend == "hip")


@_question
def is_hip_cdna3() -> bool:
    return bool(is_hip() and current_target().arch == "gfx942")


@_question
def is_hip_cdna4() -> bool:
    return bool(is_hip() and current_target().arch == "gfx950")
