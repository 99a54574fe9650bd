"""Says which GPUs PyTorch and Tegula see. The exit status is 1 unless both see the same ones, and at least one."""

import sys

import torch

import tegula
from tegula.errors import DeviceError


def main() -> int:
    build = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda or '(none)'}"
    count = torch.cuda.device_count()
    print(f"PyTorch {torch.__version__}, built for {build}, sees {count} GPUs")
    try:
        for index in range(max(count, 1)):
            print(f"Tegula sees cuda:{index} as {tegula.device.name(f'cuda:{index}')}")
    except DeviceError as error:
        print(f"Tegula: {error}")
        return 1
    backend, architecture, lanes = tegula.runtime.driver.active.get_current_target()
    print(f"Kernels are compiled by the back end '{backend}' for {architecture}, with {lanes} lanes to a warp")
    return 0 if count else 1


if __name__ == "__main__":
    sys.exit(main())
