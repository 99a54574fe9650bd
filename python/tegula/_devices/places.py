"""The device and the stream that the program's array library is using."""

import os
import sys
from typing import Any

from tegula import _native

# A place is a GPU's ordinal, or one of these.
ON_HOST = -1
NOWHERE = -2


def _expect_pytorchs_hip() -> None:
    """A build of PyTorch for ROCm brings its own HIP. Ours must be that copy, even if PyTorch is imported later."""
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "torch", "lib")):
            for library in ("torch/lib/libamdhip64.so", "_rocm_sdk_core/lib/libamdhip64.so.7"):
                if os.path.exists(path := os.path.join(folder, library)):
                    return _native.expect_hip_library(os.path.abspath(path))
            return


_expect_pytorchs_hip()


def torch_with_cuda() -> Any:
    """PyTorch, if the program has used a GPU through it."""
    torch = sys.modules.get("torch")
    return torch if torch and hasattr(torch, "cuda") and torch.cuda.is_initialized() else None


def current_place() -> int:
    """Where work goes when no array decides."""
    if _native.host_target_requested():
        return ON_HOST
    if torch := torch_with_cuda():
        return int(torch.cuda.current_device())
    return _native.current_gpu() if _native.gpu_count() else ON_HOST


def current_stream(place: int) -> int:
    """PyTorch's if the program has used a GPU through that, else CuPy's, else the default one."""
    if place < 0:
        return 0
    if torch := torch_with_cuda():
        return int(torch.cuda.current_stream(place).cuda_stream)
    cupy = sys.modules.get("cupy")
    return int(cupy.cuda.get_current_stream(place).ptr) if cupy else 0
