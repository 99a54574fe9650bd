"""Which PyTorch releases `torch.compile` works with, and what their workers need."""

import copy
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, cast

from tegula.compat.cache import triton_key

OLDEST, NEWEST = (2, 11), (2, 16)

# PyTorch's modules that would lose or repeat a kernel's writes, or keep its grid from us, and what mends each.
ADAPTERS = {
    "torch._inductor.runtime.triton_heuristics": ["trials:protect_arguments", "grids:tell_of_grids"],
    "torch._higher_order_ops.triton_kernel_wrap": ["mutation:find_every_write"],
}

_CUSTOM_PATH = os.environ.get("TORCH_CUSTOM_PYTHONPATH")


def check_release() -> None:
    """Only warns, since a library may import Inductor and never use it."""
    version = str(sys.modules["torch"].__version__)
    if not OLDEST <= tuple(map(int, version.split(".")[:2])) <= NEWEST:
        warnings.warn(
            "Tegula supports torch.compile in PyTorch {}.{} to {}.{}, ".format(*OLDEST, *NEWEST)
            + f"and this is {version}. Install one of those, or use Triton: leave out `tegula run` and "
            "tegula.install(). Kernels that are launched eagerly work with any release.",
            RuntimeWarning,
            stacklevel=1,
        )


def tag_cached_graphs() -> None:
    """A cached graph holds what each kernel writes. Without a GPU, Inductor's key ignores which compiler said so."""
    try:
        config: Any = importlib.import_module("torch.compiler.config")
        tag = config.cache_key_tag
    except (ImportError, AttributeError):
        return  # `check_release` has warned of this release.
    if triton_key() not in tag:
        # Its workers name cache entries too, and read the variable.
        os.environ["TORCH_COMPILE_CACHE_KEY_TAG"] = config.cache_key_tag = tag + triton_key()


def lead_workers_to(folder: str) -> None:
    """Puts a folder first on the path of Inductor's workers. Left alone, later releases put PyTorch's own folder first,
    and upstream Triton is in there."""
    # A path that starts with the folder is one that this process, or its parent, has set.
    chosen = _CUSTOM_PATH if _CUSTOM_PATH and not _CUSTOM_PATH.startswith(folder) else os.pathsep.join(sys.path)
    os.environ["TORCH_CUSTOM_PYTHONPATH"] = os.pathsep.join([folder, chosen])


def adapt(module: ModuleType) -> None:
    for adapter in ADAPTERS[module.__name__]:
        pkgutil.resolve_name(f"tegula.compat.{adapter}")(module)


def adapted_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """Finds one of the `ADAPTERS`' modules, and has it adapted as soon as it is loaded."""
    spec: Any = PathFinder.find_spec(name, path)
    if spec is None:
        return None
    execute = spec.loader.exec_module

    def execute_and_adapt(module: ModuleType) -> None:
        execute(module)
        adapt(module)

    spec.loader = copy.copy(spec.loader)
    spec.loader.exec_module = execute_and_adapt
    return cast(ModuleSpec, spec)
