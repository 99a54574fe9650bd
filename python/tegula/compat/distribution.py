"""The package metadata of the alias, for libraries that ask which Triton is installed."""

import os
from importlib.metadata import Distribution
from pathlib import Path

from tegula.compat.names import ALIAS_FOLDER, TRITON_VERSION


class TritonDistribution(Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: triton\nVersion: {TRITON_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(ALIAS_FOLDER, path)
