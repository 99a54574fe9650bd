"""The `tegula` command."""

import os
import runpy
import sys

import tegula

USAGE = """\
usage: tegula run SCRIPT [ARGUMENTS]      run a Python script with `import triton` giving Tegula
       tegula run -m MODULE [ARGUMENTS]   the same for a module
       tegula run -c CODE [ARGUMENTS]     the same for a line of code
       tegula --version"""


def run(words: list[str]) -> int:
    """Runs a program as `python` would with these words."""
    program, *arguments = words
    is_script = not program.startswith("-")
    if not is_script and not (program in ("-m", "-c") and arguments):
        print(USAGE, file=sys.stderr)
        return 2
    if is_script and not os.path.exists(program):
        print(f"tegula: cannot open '{program}': no such file", file=sys.stderr)
        return 2

    # The first entry is there for this command; Python would have put the program's folder in its place.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(program)) if is_script else os.getcwd()
    tegula.install()
    if is_script:
        sys.argv = words
        runpy.run_path(program, run_name="__main__")
    elif program == "-m":
        sys.argv = arguments
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = ["-c", *arguments[1:]]
        exec(arguments[0], {"__name__": "__main__"})
    return 0


def main() -> int:
    match sys.argv[1:]:
        case ["run", *words] if words:
            return run(words)
        case ["--version"]:
            print("tegula", tegula.__version__)
        case ["--help" | "-h"]:
            print(USAGE)
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    return 0
