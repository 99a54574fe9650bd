"""The `tegula` command: the verbs that run Python programs, and the native command for the rest."""

import os
import signal
import sys

from tegula import _native
from tegula.compiler._programs import _announce_package_folders
from tegula.compiler.compiler import CompiledKernel, collecting
from tegula.errors import TegulaError
from tegula.switching.program import UsageError, apply_flags, run

USAGE = """\
usage: tegula run SCRIPT [ARGUMENTS]      run a Python script with `import triton` giving Tegula
       tegula run -m MODULE [ARGUMENTS]   the same for a module
       tegula run -c CODE [ARGUMENTS]     the same for a line of code
       tegula run COMMAND [ARGUMENTS]     the same for an installed command, such as pytest
       tegula explain [--target NAME] SCRIPT [ARGUMENTS]
                                          run as above, then say what became of each kernel, and why;
                                          NAME, such as sm_90, needs no device
Python's own flags, such as -u or -X dev, may come before the program."""
VERBS = """\
  run       run a Python program with `import triton` giving Tegula
  explain   run a Python program, then say what became of each kernel
  profile   run a Python program, then say where its kernels' time went, and how far each is from the limit
  compare   run a Python program, then compare its launches' results and times with Triton's
  record    run a Python program, and keep its launches in a folder
  replay    compare the launches in such a folder
  stand-in  write a small package named triton that gives Tegula
"""


def explain(words: list[str], target: str | None = None) -> int:
    """Runs a program, and explains the kernels that it compiled, even if it then failed."""
    try:
        target = target and _native.parse_target(target)
    except TegulaError as error:
        print(f"tegula: {error}", file=sys.stderr)
        return 2
    with collecting() as kernels:
        try:
            status = run(words)
        finally:
            for text in dict.fromkeys(_explanation(kernel, target) for kernel in kernels):
                print(f"\n{text}", end="")
    if status == 0 and not kernels:
        print("tegula: the program compiled no kernel in this process", file=sys.stderr)
    return status


def _explanation(kernel: CompiledKernel, target: str | None) -> str:
    try:
        return kernel.explain(target, _with_general=True)
    except TegulaError as error:  # Such as a configuration that is too large for the target.
        return f"{kernel.src.fn.__name__} does not compile: {error}\n"


def _python_verb(line: list[str]) -> int | None:
    """None if the verb is the native command's."""
    match line:
        case ["run" | "explain", "--help" | "-h"]:
            print(USAGE)
            return 0
        case ["run", *words]:
            return run(apply_flags(words, ["run"]))
        case ["explain", "--target", target, *words]:
            return explain(apply_flags(words, line[:3]), target)
        case ["explain", *words]:
            return explain(apply_flags(words, ["explain"]))
        case ["compare" | "record" | "replay", *_]:
            from tegula.replay import commands

            return commands.main(line)
        case ["profile", *words]:
            from tegula.profiling import command

            return command.main(words)
        case ["stand-in", *words]:
            from tegula.switching import stand_in

            return stand_in.main(words)
    return None


def main() -> int:
    try:
        if (status := _python_verb(sys.argv[1:])) is not None:
            return status
    except UsageError as error:
        print(f"tegula: {error}\n{USAGE}", file=sys.stderr)
        return 2
    _announce_package_folders()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for the native code to end.
    return _native.run_command([os.fsencode(word) for word in sys.argv[1:]], VERBS)
