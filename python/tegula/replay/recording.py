"""A folder of recorded launches. Its format is scratch: only the Tegula and the Python that wrote it can read it."""

import os
import pickle
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tegula import _native

FOLDER_VARIABLE = "TEGULA_RECORD"
ALIGNMENT = 256  # Addresses keep their remainder by this.


class Unrecordable(Exception):
    """Says why a launch cannot be replayed."""


def is_float(element: str) -> bool:
    return "f" in element


@dataclass
class Array:
    name: str
    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    block: int = 0
    offset: int = 0  # In bytes from the block's start, as are those below.
    span: tuple[int, int] = (0, 0)  # From the lowest element to the end of the highest.
    sample: bytes = b""  # Some of its elements. Replays draw its values from these. An output has none.
    kept: tuple[int, bytes] | None = None  # Or else, from an offset on, the very bytes.


@dataclass
class Block:
    """Memory that holds one array, or several that overlap."""

    size: int
    is_on_host: bool


@dataclass
class Launch:
    name: str
    variant: str  # Equal for launches that run the same code.
    grid: tuple[int, ...]
    is_on_host: bool
    refusal: str = ""  # If there is one, the rest is missing.
    has_dot: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    arrays: list[Array] = field(default_factory=list)
    call: bytes = b""  # A packed `Call`.
    constants: dict[str, str] = field(default_factory=dict)  # To show.
    rivals: list["Launch"] = field(default_factory=list)  # A tuner's other configurations, which share these arrays.


@dataclass
class Call:
    function: Any
    arguments: dict[str, Any]
    # The signature, constants and attributes of a kernel that was compiled ahead of its launch, as Inductor's are.
    declared: tuple[dict[str, Any], dict[Any, Any], dict[Any, Any]] | None


class Recording:
    """Any number of processes may add to it at once, and may be killed at any time."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()

    def keys(self) -> list[str]:
        """In the order of their first launches."""
        return [path.stem for path in sorted(self.folder.glob("*.launch"), key=lambda path: path.stat().st_mtime_ns)]

    def has(self, key: str) -> bool:
        return (self.folder / f"{key}.launch").exists()

    def add(self, key: str, launch: Launch) -> None:
        if not _native.write_file(f"{self.folder}/{key}.launch", zlib.compress(pickle.dumps(launch), 1)):
            raise OSError(f"cannot write in {self.folder}")

    def read(self, key: str) -> Launch:
        launch: Launch = pickle.loads(zlib.decompress((self.folder / f"{key}.launch").read_bytes()))
        return launch

    def tally(self, key: str) -> None:
        """A launch's count is the length of a file, which needs neither a lock nor an orderly exit."""
        file = os.open(f"{self.folder}/{key}.count", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(file, b".")
        finally:
            os.close(file)

    def count(self, key: str) -> int:
        return (self.folder / f"{key}.count").stat().st_size
