"""Runs clang-tidy on the sources that have not passed before in their present form, in any checkout.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER [PART_OF_A_PATH ...]
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#\s*include "(.+)"', re.MULTILINE)


@functools.cache
def included_by(file: Path) -> list[Path]:
    folders = file.parent, ROOT / "src", ROOT / "include", ROOT / "python"
    candidates = (folder / name for name in INCLUDE.findall(file.read_text()) for folder in folders)
    return [path.resolve() for path in candidates if path.is_file()]


def fingerprint(source: Path, settings: str) -> str:
    """A hash of all that decides the verdict: the settings, the source and the project's headers that it reaches."""
    files = [source]
    for file in files:
        files += [header for header in included_by(file) if header not in files]
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def main(build: str, cache: str, *only: str) -> int:
    Path(cache).mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    settings = version + (ROOT / ".clang-tidy").read_text()
    pending = {}
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(ROOT) and (not only or any(part in str(source) for part in only)):
            stamp = Path(cache, fingerprint(source, settings + entry["command"]))
            if not stamp.exists():
                pending[source] = stamp

    def passes(source: Path) -> bool:
        result = subprocess.run(["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True)
        if result.returncode == 0:
            pending[source].touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    print(f"{len(pending)} sources to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(passes, pending)).count(False) > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
