"""What the verbs share that have options of their own, and run a program in a child process."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tegula.switching.program import split_flags


def parse_before_program(
    parser: argparse.ArgumentParser, words: list[str], switches: Sequence[str] = (), positionals: int = 0
) -> tuple[argparse.Namespace, list[str]]:
    """The verb's own options, and the words for `tegula run`. Each option but the `switches` takes a value."""
    own = 0
    while own < len(words) and words[own].startswith(("--", "-h")):
        own += 1 if "=" in words[own] or words[own] in switches else 2
    own += positionals
    given = parser.parse_args(words[:own])
    split_flags(words[own:])
    return given, words[own:]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is no positive integer")
    return int(text)


def output_file(text: str) -> Path:
    """Refused now, and not after a long run."""
    path = Path(text)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write '{text}'")
    return path


def run_in_child(program: list[str], settings: Mapping[str, str]) -> int:
    """Ctrl-C ends the program alone, as it must a server, so that what it has launched by then is reported."""
    before = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        status = subprocess.call([sys.executable, "-m", "tegula", "run", *program], env={**os.environ, **settings})
    finally:
        signal.signal(signal.SIGINT, before)
    return status if status >= 0 else 128 - status
