"""`tegula stand-in`: a wheel named triton, which meets other packages' requirement of it and gives Tegula."""

import argparse
import base64
import hashlib
import re
import zipfile
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, requires
from pathlib import Path

from tegula.compat.names import TRITON_VERSION

_RELEASE = r"\d+(?:\.\d+)*"
_PACKAGE = '"""Stands in for Triton, and puts Tegula in its own place."""\n\nimport tegula\n\ntegula.install()\n'


def _wanted_release() -> str:
    """PyTorch requires one release exactly."""
    with suppress(PackageNotFoundError):
        for requirement in requires("torch") or ():
            if match := re.match(rf"triton\W*[=~]=\s*({_RELEASE})", requirement):
                return match[1]
    return TRITON_VERSION


def _write_wheel(release: str, folder: Path) -> Path:
    version = f"{release}+tegula"  # Requirements ignore what follows the plus.
    info = f"triton-{version}.dist-info"
    files = {
        "triton/__init__.py": _PACKAGE,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: triton\nVersion: {version}\nSummary: Gives Tegula\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tegula\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD,,\n"
    path = folder / f"triton-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
            record += f"{name},sha256={digest},{len(text)}\n"
            wheel.writestr(name, text)
        wheel.writestr(f"{info}/RECORD", record)
    return path


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "tegula stand-in", description="Writes a small wheel named triton that gives Tegula, and prints its path."
    )
    parser.add_argument("release", nargs="?", help="of Triton, to claim; by default the one that PyTorch requires")
    parser.add_argument("-o", dest="folder", type=Path, default=Path(), help="by default the current folder")
    given = parser.parse_args(words)
    if given.release and not re.fullmatch(_RELEASE, given.release):
        parser.error(f"'{given.release}' is no release, such as 3.6.0")
    try:
        print(_write_wheel(given.release or _wanted_release(), given.folder).absolute())
    except OSError as error:
        parser.exit(1, f"tegula: cannot write in '{given.folder}': {error.strerror}\n")
    return 0
