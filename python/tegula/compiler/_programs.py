"""Where NVIDIA's programs are."""

import functools
import os
import sys

from tegula import _native


@functools.cache
def _announce_package_folders() -> None:
    """NVIDIA's packages of ptxas and libdevice may be installed anywhere on the path."""
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "nvidia")):
            _native.add_package_folder(os.path.abspath(folder))


def ptxas_paths() -> list[str]:
    _announce_package_folders()
    return _native.ptxas_paths()
