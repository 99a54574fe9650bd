"""Tells from its error that a case failed for want of something which this machine lacks."""

import re

NEEDS_OPERATOR = "needs a CUDA operator"
NEEDS_CARD = "needs a card"
NEEDS_RELEASE = "needs another release of the library"
NEEDS_DOWNLOAD = "needs a download"


class NeedsCard(RuntimeError):
    pass


_SIGNS = {
    NEEDS_OPERATOR: (
        r"a CUDA operator that \w+ would build",
        r"Could not run '[\w:.]+' with arguments from the 'CPU' backend",
        r"cutlass\.base_dsl",  # One written in NVIDIA's CuTe language.
        r"Mismatched Tensor on argument",  # One behind TVM's interface has met a host tensor.
        r"\" not implemented for '(Float8|Float4|UInt)",  # PyTorch has it only for CUDA.
    ),
    NEEDS_RELEASE: (r"(No module named|cannot import name '\w+' from|AttributeError: <?module) 'sglang\.",),
    NEEDS_DOWNLOAD: ("LocalEntryNotFoundError|OfflineModeIsEnabled|Invalid repository ID",),
    NEEDS_CARD: (
        "NeedsCard",
        r"no CUDA-capable device|No CUDA GPUs are available|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice",
        r"(?i:stub.?library)",  # NVIDIA's driver for linking, which lets a library's CUDA extension load.
        r"cuInit failed|cudaGetDeviceCount|cuBLASLt error",
        r"NVML Shared Library Not Found|ProcessGroupNCCL is only supported with GPUs",
    ),
}


def named_by(error: str) -> str | None:
    return next((outcome for outcome, signs in _SIGNS.items() if re.search("|".join(signs), error)), None)
