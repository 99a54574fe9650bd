"""What `CompiledKernel.explain` and `tegula explain` say."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tegula import _native

if TYPE_CHECKING:
    from tegula.compiler.compiler import CompiledKernel

_collections: list[list["CompiledKernel"]] = []


@contextmanager
def collecting() -> Iterator[list["CompiledKernel"]]:
    """Gives a list that receives each kernel compiled inside the block, on any thread."""
    _collections.append([])
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def collect(kernel: "CompiledKernel") -> None:
    for kernels in _collections:
        kernels.append(kernel)


def heading_of(kernel: "CompiledKernel", target: str) -> str:
    options, names = kernel._options, kernel.src.fn.arg_names
    settings = [f"{names[path[0]]}={value!r}" for path, value in kernel.src.constants.items() if len(path) == 1]
    if "sm_" in target or "gfx" in target:
        settings += [f"num_warps={options.num_warps}", f"num_stages={options.num_stages}"]
    return f"{kernel.name}({', '.join(settings)}) for {target}"


def explain(kernel: "CompiledKernel", target: str, *, with_general: bool = False) -> str:
    options = kernel._options
    codes = [(kernel.asm["tile"], True)]
    if with_general and kernel._launcher and (general := kernel._launcher.general_tile_if_loaded()):
        codes.append((general, False))
    heading = f"{heading_of(kernel, target)}\n"
    texts = [
        heading + _native.explain(tile, target, vars(options), kernel._finer or (), guards) for tile, guards in codes
    ]
    return "\n".join(dict.fromkeys(texts))
