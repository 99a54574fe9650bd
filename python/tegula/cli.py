"""The `tegula` command: the verbs that run Python programs, and the native command for the rest."""

import builtins
import os
import pkgutil
import signal
import sys
from runpy import _run_module_as_main  # type: ignore[attr-defined]
from types import ModuleType

import tegula
from tegula import _native
from tegula.compiler.compiler import CompiledKernel, _announce_package_folders
from tegula.compiler.explanation import collecting
from tegula.errors import TegulaError

USAGE = """\
usage: tegula run SCRIPT [ARGUMENTS]      run a Python script with `import triton` giving Tegula
       tegula run -m MODULE [ARGUMENTS]   the same for a module
       tegula run -c CODE [ARGUMENTS]     the same for a line of code
       tegula explain [--target NAME] SCRIPT [ARGUMENTS]
                                          run as above, then say what became of each kernel, and why;
                                          NAME, such as sm_90, needs no device"""
VERBS = """\
  run       run a Python program with `import triton` giving Tegula
  explain   run a Python program, then say what became of each kernel
"""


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


def main() -> int:
    match sys.argv[1:]:
        case ["run" | "explain", "--help" | "-h"]:
            print(USAGE)
            return 0
        case ["run", *words] if words:
            return run(words)
        case ["explain", "--target", target, *words] if words:
            return explain(words, target)
        case ["explain", *words] if words:
            return explain(words)
        case ["run" | "explain"]:
            print(USAGE, file=sys.stderr)
            return 2
    _announce_package_folders()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own handler would wait for the native code to end.
    return _native.run_command([os.fsencode(word) for word in sys.argv[1:]], VERBS)
