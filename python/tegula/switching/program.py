"""Runs a program as `python` would with the same words, or an installed command as the shell would."""

import builtins
import os
import pkgutil
import re
import shutil
import signal
import sys
from runpy import _run_module_as_main  # type: ignore[attr-defined]
from types import ModuleType
from typing import NoReturn

import tegula

# Switches, and then perhaps one flag with a value, which may also be the next word.
_FLAGS = re.compile(r"-(?=.)([bBdEiIOPqRsSuv]*)(?:([WXcm])(.*))?", re.DOTALL)


class UsageError(Exception):
    pass


def split_flags(words: list[str]) -> tuple[list[str], list[str]]:
    """Python's flags, and the program with its arguments."""
    flags, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if not (match := _FLAGS.fullmatch(word)):
            raise UsageError(f"unknown option '{word}'")
        switches, letter, value = match.groups()
        flags += [f"-{switch}" for switch in switches]
        if letter:
            if not value and not rest:
                raise UsageError(f"-{letter} needs a value")
            pair = [f"-{letter}", value or rest.pop(0)]
            if letter in "cm":
                return flags, pair + rest
            flags += pair
    if not rest:
        raise UsageError("name a program to run")
    return flags, rest


def apply_flags(words: list[str], verb: list[str]) -> list[str]:
    """Gives the program and its arguments. Flags take a new interpreter, in which the verb starts again."""
    flags, program = split_flags(words)
    if flags:
        # Some flags hide the path that led to this package.
        start = (
            f"import sys; sys.path.append({os.path.dirname(tegula.__path__[0])!r}); "
            "from tegula.cli import main; sys.path.pop(); (status := main()) and sys.exit(status)"
        )
        _become(sys.executable, [*flags, "-c", start, *verb, *program])
    return program


def run(words: list[str]) -> int:
    program, *arguments = words
    if program in ("-m", "-c"):
        module = _start(os.getcwd(), [program, *arguments[1:]])
        if program == "-m":
            _run_module_as_main(arguments[0])
        else:
            exec(arguments[0], vars(module))
    elif os.path.exists(os.path.join(program, "__main__.py") if os.path.isdir(program) else program):
        _run_script(program, _start(os.path.dirname(os.path.realpath(program)), words))
    else:
        _run_command(program, arguments)
    return 0


def _start(folder: str, argv: list[str]) -> ModuleType:
    # The first entry is there for this command; Python would have put the program's folder in its place.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder
    tegula.install()
    sys.argv = argv
    # It stays `__main__` to the end, since threads and exit handlers may still pickle what it defines.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    return module


def _run_script(program: str, module: ModuleType) -> None:
    if pkgutil.get_importer(program):  # A folder or an archive.
        sys.path.insert(0, program)
        _run_module_as_main("__main__", alter_argv=False)
    else:
        module.__file__ = path = os.path.abspath(program)
        with open(path, "rb") as script:
            code = compile(script.read(), path, "exec")
        exec(code, vars(module))


def _run_command(name: str, arguments: list[str]) -> NoReturn:
    """A console script of this environment runs in this process. Any other command inherits the alias."""
    import sysconfig
    from importlib.metadata import entry_points

    scripts = sysconfig.get_path("scripts")
    for entry in entry_points(group="console_scripts", name=name):
        _start(scripts, [shutil.which(name, path=scripts) or name, *arguments])
        sys.exit(entry.load()())
    if not (path := shutil.which(name)):
        raise UsageError(f"cannot open '{name}': no such script or command")
    tegula.install()
    _become(path, arguments)


def _become(path: str, arguments: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    try:
        os.execv(path, [path, *arguments])
    except OSError as error:
        raise UsageError(f"cannot run '{path}': {error.strerror}") from error
