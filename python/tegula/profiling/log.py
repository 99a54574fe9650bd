"""A folder in which each process of a profiled program appends lines of JSON to a file of its own."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

FOLDER_VARIABLE = "TEGULA_PROFILE"

Entry = dict[str, Any]


class Log:
    """Nothing is buffered, since the process may be killed."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = ""
        self._has_failed = False

    def add(self, entries: Sequence[Entry]) -> None:
        try:
            if entries and not self._has_failed:
                self._append(entries)
        except OSError as error:  # The program goes on.
            self._has_failed = True
            print(f"tegula: the profile ends here: {error}", file=sys.stderr)

    def _append(self, entries: Sequence[Entry]) -> None:
        if not self._path:
            file, self._path = tempfile.mkstemp(dir=self._folder, prefix=f"{os.getpid()}-")
            os.close(file)
        with open(self._path, "a") as lines:  # The program may close descriptors that it does not know.
            lines.writelines(f"{json.dumps(entry, default=str)}\n" for entry in entries)


def read_launches(folder: Path) -> Iterator[Entry]:
    """Each with its `process`, and with the entries of its `kernel` and its `device`."""
    for path in sorted(folder.iterdir()):
        kernels, devices = {}, {}
        with path.open() as lines:
            # A process that was killed may have left half a line.
            for entry in (json.loads(line) for line in lines if line.endswith("\n")):
                if "tile" in entry:
                    kernels[entry["number"]] = entry
                elif "product" in entry:
                    devices[entry["place"]] = entry
                else:
                    known = {"kernel": kernels[entry["kernel"]], "device": devices.get(entry.get("place"))}
                    yield entry | known | {"process": int(path.name.partition("-")[0])}
