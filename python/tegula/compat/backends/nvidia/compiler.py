"""`triton.backends.nvidia.compiler`."""

import functools
import re
import subprocess
from collections.abc import Callable
from typing import Any, NamedTuple

from tegula.compat.backends._options import options_class
from tegula.compiler._programs import ptxas_paths
from tegula.compiler.backend import Backend as CUDABackend
from tegula.errors import ArgumentError, PTXASError

__all__ = ["CUDABackend", "CUDAOptions", "get_ptxas", "min_dot_size", "ptx_get_version"]

CUDAOptions = options_class("CUDAOptions", __name__, without={"kpack", "matrix_instr_nonkdim", "waves_per_eu"})


class NvidiaTool(NamedTuple):
    path: str
    version: str  # The CUDA release that it is from, such as "12.8".


@functools.cache
def _describe(path: str) -> NvidiaTool:
    banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
    if not (release := re.search(r"release (\d+\.\d+)", banner)):
        raise PTXASError(f"{path} --version names no CUDA release")
    return NvidiaTool(path, release[1])


def get_ptxas(arch: int | None = None) -> NvidiaTool:
    """The assembler that Tegula tries first, for any card."""
    if not (paths := ptxas_paths()):
        raise PTXASError("there is no ptxas; install tegula[cuda], or name one in TEGULA_PTXAS")
    return _describe(paths[0])


def ptx_get_version(cuda_version: str) -> int:
    """The newest PTX that a CUDA release assembles: 87, for 8.7, from "12.8"."""
    major, minor = map(int, cuda_version.split(".")[:2])
    if major < 10:
        raise ArgumentError(f"CUDA {cuda_version} is too old")
    if major == 10:
        return 63 + minor
    return (major - 4) * 10 + minor - (major == 12 and minor >= 6)  # CUDA 12.6 brought no new PTX.


def min_dot_size(target: object) -> Callable[[Any, Any], tuple[int, int, int]]:
    """The least M, N and K that are worth choosing: a smaller `dot` compiles, but fills no matrix instruction."""
    return lambda lhs, rhs: (1, 1, 32 if lhs.scalar.primitive_bitwidth == 8 else 16)
