"""Where NVIDIA's programs are."""

import functools
import glob
import os
import shutil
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


def find_nvdisasm() -> str | None:
    if chosen := os.environ.get("TRITON_NVDISASM_PATH"):
        return shutil.which(chosen)
    packaged = [
        found
        for pattern in ("nvidia/*/bin", "triton/backends/nvidia/bin")
        for folder in sys.path
        for found in glob.glob(os.path.join(glob.escape(folder), pattern))
    ]
    folders = [*map(os.path.dirname, ptxas_paths()), *os.get_exec_path(), *packaged]
    return shutil.which("nvdisasm", path=os.pathsep.join(folders))
