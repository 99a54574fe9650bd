"""`triton._C.libtriton`."""

import os
from types import SimpleNamespace

from tegula import knobs

# PyTorch makes an MLIR context before it asks what a kernel writes; Tegula needs none.
ir = SimpleNamespace(context=object, load_dialects=lambda context: None)


def get_cache_invalidating_env_vars() -> dict[str, str]:
    """The variables that are set and may change a kernel's code."""
    tritons = {*knobs._CHANGE_CODE, "TRITON_LIBDEVICE_PATH"}
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in tritons or (name.startswith("TEGULA_") and not name.startswith(("TEGULA_CACHE_", "TEGULA_DUMP")))
    }
