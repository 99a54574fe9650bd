"""Which Triton Tegula passes for, and where the modules of that one are here."""

import os

TRITON_VERSION = "3.7.1"

# It holds a package named `triton` that calls `install`. Child processes get it through their path.
ALIAS_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "alias")

# Triton's modules that have another name here, submodules included.
_MOVED = {
    "triton._C": "tegula.compat.native",
    "triton.backends": "tegula.compat.backends",
    "triton.compiler.errors": "tegula.errors",
    "triton.experimental": "tegula.compat.experimental",
    "triton.runtime._async_compile": "tegula.compat.async_compile",
    "triton.runtime.cache": "tegula.compat.cache",
    "triton.runtime.errors": "tegula.errors",
    "triton.runtime.interpreter": "tegula.compat.interpreter",
}


def real_name(alias: str) -> str:
    for theirs, ours in _MOVED.items():
        if alias == theirs or alias.startswith(theirs + "."):
            return ours + alias.removeprefix(theirs)
    return "tegula" + alias.removeprefix("triton")
