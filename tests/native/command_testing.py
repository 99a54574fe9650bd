"""Runs the built `tegula` command, and gets from Python what it should agree with."""

import importlib.util
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tegula
import tegula.language
from tegula.compiler import ASTSource

ROOT = Path(__file__).parents[2]
COMMAND = ROOT / "build/release/bin/tegula"
IMPORTS = "import triton\nimport triton.language as tl\n"

needs_command = pytest.mark.skipif(not COMMAND.exists(), reason="needs the build that scripts/test makes")


def command(*words, status=0, env=None, **options):
    """Checks the exit status, unless it is given as None. Without ptxas, NVIDIA's targets compile at once."""
    environment = os.environ | {"TEGULA_PTXAS": ""} | {name: str(value) for name, value in (env or {}).items()}
    options = {"capture_output": True, "errors": "replace", "timeout": 120} | options
    result = subprocess.run([COMMAND, *map(str, words)], env=environment, **options)
    assert status in (None, result.returncode), f"{words} gave {result.returncode}:\n{result.stderr}"
    return result


def write(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(map(textwrap.dedent, parts)), encoding="utf-8")
    return path


def emit(path, signature="*fp32", kind="ir", target="interpreter", kernel="kernel", **options):
    words = ["--kernel", kernel, "--signature", signature, "--target", target, "--emit", kind]
    return command("compile", path, *words, **options)


def python_ir(path, signature="*fp32", kernel="kernel", search=None):
    """The tile IR that Python gives, for a signature of types and constants by position."""
    known = set(sys.modules)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(search or path.parent)
        for name in [name for name in known if name.partition(".")[0] == "tegula"]:
            patch.setitem(sys.modules, name.replace("tegula", "triton", 1), sys.modules[name])
        patch.setenv("TEGULA_TARGET", "interpreter")
        name = ".".join(path.relative_to(search or path.parent).with_suffix("").parts)
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            function = getattr(module, kernel)
            while not isinstance(function, tegula.JITFunction):
                function = function.fn
            items = dict(zip(function.arg_names, signature.split(", "), strict=False))
            types = {name: item for name, item in items.items() if re.match(r"\*|i\d|fp|tensordesc", item)}
            constants = {name: eval(item) for name, item in items.items() if name not in types}
            return tegula.compile(ASTSource(function, types, constants), "interpreter").asm["tile"]
        finally:
            folder = str(search or path.parent)
            for name in set(sys.modules) - known:
                if (getattr(sys.modules[name], "__file__", None) or folder).startswith(folder):
                    del sys.modules[name]
