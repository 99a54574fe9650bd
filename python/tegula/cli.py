"""The `tegula` command."""

import builtins
import os
import pkgutil
import sys
from runpy import _run_module_as_main  # type: ignore[attr-defined]
from types import ModuleType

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
    sys.argv = words if is_script else [program, *arguments[1:]]
    # It stays `__main__` to the end, since threads and exit handlers may still pickle what it defines.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    if program == "-m":
        _run_module_as_main(arguments[0])
    elif program == "-c":
        exec(arguments[0], vars(module))
    elif pkgutil.get_importer(program):  # A folder or an archive.
        sys.path.insert(0, program)
        _run_module_as_main("__main__", alter_argv=False)
    else:
        module.__file__ = path = os.path.abspath(program)
        with open(path, "rb") as script:
            code = compile(script.read(), path, "exec")
        exec(code, vars(module))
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
