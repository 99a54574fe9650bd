"""Inductor launches a binary itself, with the kernel's arguments and no others, if it finds one in Triton's cache."""

import os

from tegula import _native
from tegula.compiler.source import ASTSource

# The scalars that PyTorch's static launcher passes as Tegula's code takes them. It widens 16-bit floats, for one.
_STATIC_SCALARS = {"constexpr", "fp32", "fp64", *(f"{sign}{bits}" for sign in "iu" for bits in (1, 8, 16, 32, 64))}


def offer_to_static_launcher(source: ASTSource, key: str, kind: str, binary: bytes) -> None:
    folder, spellings = os.environ.get("TRITON_CACHE_DIR"), source.signature.values()
    fits = all(isinstance(item, str) and (item in _STATIC_SCALARS or item.startswith("*")) for item in spellings)
    if folder and fits:
        path = os.path.join(folder, key, f"{source.name}.{kind}")
        if not os.path.exists(path):
            _native.write_file(path, binary)
