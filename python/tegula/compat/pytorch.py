"""Which PyTorch releases `torch.compile` works with, and what their workers and launchers need."""

import copy
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from tegula import _native
from tegula.compat.cache import triton_key

if TYPE_CHECKING:
    from tegula.compiler import CompiledKernel

OLDEST, NEWEST = (2, 11), (2, 16)

# PyTorch's modules that would lose or repeat a kernel's writes, and the function that mends each.
ADAPTERS = {
    "torch._inductor.runtime.triton_heuristics": "tegula.compat.trials:protect_arguments",
    "torch._higher_order_ops.triton_kernel_wrap": "tegula.compat.mutation:find_every_write",
}

# The scalars that PyTorch's static launcher passes as Tegula's code takes them. It widens 16-bit floats, for one.
_STATIC_SCALARS = {"constexpr", "fp32", "fp64", *(f"{sign}{bits}" for sign in "iu" for bits in (1, 8, 16, 32, 64))}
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
    pkgutil.resolve_name(ADAPTERS[module.__name__])(module)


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


def offer_to_static_launcher(kernel: "CompiledKernel", kind: str) -> None:
    """If Inductor finds a binary at this path, it launches that itself, with the kernel's arguments and no others."""
    folder, name = os.environ.get("TRITON_CACHE_DIR"), kernel.src.name
    spellings = kernel.src.signature.values()
    fits = all(isinstance(item, str) and (item in _STATIC_SCALARS or item.startswith("*")) for item in spellings)
    is_best = kind in kernel.asm and not kernel.metadata.has_guarded_variant
    if folder and fits and is_best and kernel._facts["entry"] == name:
        path = os.path.join(folder, kernel.hash, f"{name}.{kind}")
        if not os.path.exists(path):
            _native.write_file(path, kernel.asm[kind])
