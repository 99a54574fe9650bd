"""`tegula.install()` and `tegula run`, each in a process of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def python(*words, cwd=None):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, cwd=cwd)


def run_script(tmp_path, source, *arguments):
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source))
    result = python("-m", "tegula", "run", script, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_script_runs_as_python_would_run_it(tmp_path):
    (tmp_path / "neighbour.py").write_text("import triton\n")
    source = """
        import sys, neighbour, numpy, triton, triton.language as tl

        @triton.jit
        def kernel(out):
            tl.store(out, triton.cdiv(7, 2))

        out = numpy.zeros(1, numpy.int32)
        kernel[(1,)](out)
        print(__name__, sys.argv[1:], out[0], "torch" in sys.modules)
    """
    assert run_script(tmp_path, source, "-m", "x") == "__main__ ['-m', 'x'] 4 False"


def test_script_stays_the_main_module_until_exit(tmp_path):
    source = """
        import atexit, pickle

        class Checkpoint: ...

        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Checkpoint()))).__name__))
    """
    assert run_script(tmp_path, source) == "Checkpoint"


def test_names_under_the_alias_are_the_same_objects(tmp_path):
    source = """
        import importlib.metadata, importlib.util, tegula, triton
        import triton.language.extra.libdevice, tegula.language.extra.libdevice
        from triton.backends.compiler import GPUTarget
        from triton.compiler.errors import CompilationError
        from triton.runtime.driver import driver
        from triton.runtime.errors import OutOfResources
        from triton.runtime.jit import JITFunction

        assert triton is tegula and JITFunction is tegula.JITFunction and driver is triton.runtime.driver
        assert triton.language.extra.libdevice is tegula.language.extra.libdevice
        assert (OutOfResources, CompilationError) == (tegula.OutOfResources, tegula.CompilationError)
        assert isinstance(driver.active.get_current_target(), GPUTarget)
        assert sum(backend.driver.is_active() for backend in triton.backends.backends.values()) == 1
        assert triton.runtime.cache.triton_key().startswith("tegula")
        assert importlib.util.find_spec("triton") and not importlib.util.find_spec("triton.profiler")
        print(triton.__version__, importlib.metadata.version("triton"))
    """
    assert run_script(tmp_path, source) == "3.7.1 3.7.1"


def test_gluon_kernels_can_be_defined_but_not_launched(tmp_path):
    source = """
        import numpy, triton
        from triton.experimental import gluon
        from triton.experimental.gluon import language as gl
        from triton.experimental.gluon.language.amd.cdna4 import mfma
        from triton.experimental.gluon.language.nvidia.ampere import async_copy

        LAYOUT = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))

        @triton.aggregate
        class Stage:
            tiles: gl.shared_memory_descriptor
            count: gl.constexpr

        @gluon.jit(do_not_specialize=["n"])
        def tiled(x, n, BLOCK: gl.constexpr, DTYPE: gl.constexpr = gl.float16):
            gl.store(x + gl.arange(0, BLOCK, LAYOUT), n)

        assert gl.float16 is triton.language.float16 and tiled.constexprs == [2, 3]
        x = numpy.zeros(128)
        tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], key=[])(tiled)
        for attempt in (lambda: tiled[(1,)](x, 1, 128), lambda: tiled.warmup(x, 1, 128), lambda: tuned[(1,)](x, 1)):
            try:
                attempt()
            except triton.errors.UnsupportedError as error:
                print(str(error).partition(",")[0])
    """
    assert run_script(tmp_path, source).splitlines() == ["__main__.tiled is a Gluon kernel"] * 3


def test_probes_for_gluon_and_proton_fail(tmp_path):
    source = """
        import inspect, triton.experimental.gluon.language as gl

        assert "cga_layout" not in inspect.signature(gl.PaddedSharedLayout).parameters
        for statement in (
            "import triton.profiler",
            "from triton.experimental.gluon.language.nvidia import hopper",
            "from triton.experimental.gluon.language.nvidia.hopper import tma",
            "from triton.experimental.gluon.nvidia.hopper import TensorDescriptor",
            "from triton.experimental import tle",
        ):
            try:
                exec(statement)
                print(statement)
            except ImportError:
                pass
    """
    assert run_script(tmp_path, source) == ""


def test_private_names_that_libraries_import(tmp_path):
    source = """
        import triton
        from triton._C.libtriton import get_cache_invalidating_env_vars
        from triton.backends.amd.compiler import HIPBackend, get_min_dot_size
        from triton.backends.nvidia.compiler import min_dot_size
        from triton.backends.nvidia.driver import CudaUtils
        from triton.runtime._async_compile import AsyncCompileMode, active_mode
        from triton.runtime.jit import find_paths_if, get_iterable_path
        from triton.testing import _summarize_statistics
        from triton.tools import disasm, ragged_tma

        with AsyncCompileMode(None) as mode, triton.knobs.amd.scope():
            triton.knobs.amd.use_async_copy = False
            assert active_mode.get() is mode and triton.knobs.amd.use_async_copy is False
        assert active_mode.get() is triton.knobs.amd.use_async_copy is None
        byte = triton.language.int8
        print(min_dot_size(None)(byte, byte), _summarize_statistics([1, 2, 6], None, "mean"))
    """
    assert run_script(tmp_path, source) == "(1, 1, 32) 3.0"


def test_children_get_the_alias(tmp_path):
    source = """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "import triton.language; print(triton.__name__)"], check=True)
    """
    assert run_script(tmp_path, source) == "tegula"


@pytest.mark.parametrize("custom", ["", "/chosen"])
def test_inductors_workers_find_the_alias_first(tmp_path, monkeypatch, custom):
    monkeypatch.setenv("TORCH_CUSTOM_PYTHONPATH", custom)
    first, *rest = run_script(tmp_path, "import os; print(os.environ['TORCH_CUSTOM_PYTHONPATH'])").split(":")
    assert first.endswith("compat/alias") and (rest == [custom] if custom else str(tmp_path) in rest)


def test_module_and_exit_status(tmp_path):
    (tmp_path / "tool.py").write_text("import sys, triton\nprint(triton.__name__, sys.argv[1])\nsys.exit(3)\n")
    result = python("-m", "tegula", "run", "-m", "tool", "word", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, "tegula word\n")


def test_bad_command_lines():
    assert "usage:" in python("-m", "tegula", "run").stderr
    assert "cannot open 'absent.py'" in python("-m", "tegula", "run", "absent.py").stderr


def test_install_after_triton_is_loud():
    result = python("-c", "import sys, types, tegula; sys.modules['triton'] = types.ModuleType('t'); tegula.install()")
    assert "Triton is already imported" in result.stderr


def test_install_after_dynamo_found_no_triton_is_loud():
    result = python("-c", "import sys, tegula; sys.modules['torch._dynamo'] = sys; tegula.install()")
    assert "torch._dynamo is already imported" in result.stderr and "`tegula run`" in result.stderr


@pytest.mark.parametrize(("version", "is_supported"), [("2.5.1", False), ("2.11.0+cu130", True), ("3.0.0a0", False)])
def test_unsupported_pytorch_is_named_when_inductor_starts(tmp_path, version, is_supported):
    (tmp_path / "torch/_inductor").mkdir(parents=True)
    (tmp_path / "torch/_inductor/compile_fx.py").touch()
    (tmp_path / "torch/__init__.py").write_text(f"__version__ = {version!r}")
    assert python("-m", "tegula", "run", "-c", "import torch, triton", cwd=tmp_path).stderr == ""
    result = python("-m", "tegula", "run", "-c", "import torch._inductor.compile_fx", cwd=tmp_path)
    assert result.returncode == 0 and (f"this is {version}. Install" in result.stderr) != is_supported


SAYS_WHO = "import triton.language, triton; print(triton.__name__)"


@pytest.mark.parametrize("flags", [["-O", "-W", "error", "-I", "-c"], ["-OIWerror", "-uc"]])
def test_pythons_own_flags_take_effect(flags):
    code = f"import sys; print(sys.flags.optimize, sys.flags.isolated, sys.warnoptions, sys.argv); {SAYS_WHO}"
    result = python("-m", "tegula", "run", *flags, code, "-O")
    assert result.stdout == "1 1 ['error'] ['-c', '-O']\ntegula\n", result.stderr


@pytest.mark.parametrize(("words", "complaint"), [(["-Z", "x"], "'-Z'"), (["-X"], "needs a value"), (["-u"], "name a")])
def test_bad_flags(words, complaint):
    result = python("-m", "tegula", "run", *words)
    assert result.returncode == 2 and complaint in result.stderr


def test_console_script_beside_a_folder_of_its_name(tmp_path):
    (tmp_path / "pytest").mkdir()
    (tmp_path / "test_it.py").write_text("import triton\ndef test_it(): assert triton.__name__ == 'triton'\n")
    result = python("-m", "tegula", "run", "pytest", "test_it.py", cwd=tmp_path)
    assert result.returncode == 1 and "assert 'tegula' == 'triton'" in result.stdout


def test_any_other_command_inherits_the_alias():
    result = python("-m", "tegula", "run", "sh", "-c", f"{sys.executable} -c '{SAYS_WHO}'; exit 5")
    assert (result.returncode, result.stdout) == (5, "tegula\n")


@pytest.mark.parametrize(("value", "switches"), [("1", True), ("0", False), ("", False)])
def test_a_variable_switches_python_over_as_it_starts(monkeypatch, value, switches):
    monkeypatch.setenv("TEGULA_AS_TRITON", value)
    folder = Path(__file__).parents[2] / "python"
    code = f"import site, sys; site.addsitedir({str(folder)!r}); print(sys.modules.get('triton', sys).__name__)"
    assert python("-c", code).stdout == ("tegula\n" if switches else "sys\n")


def test_stand_in_meets_a_requirement_and_gives_tegula(tmp_path):
    wheel = python("-m", "tegula", "stand-in", "3.2.1", "-o", tmp_path).stdout.strip()
    assert Path(wheel).parent == tmp_path
    pip = python("-m", "pip", "install", "--no-index", "-f", tmp_path, "-t", tmp_path / "site", "triton==3.2.1")
    assert pip.returncode == 0, pip.stderr
    assert python("-c", SAYS_WHO, cwd=tmp_path / "site").stdout == "tegula\n"
    assert python("-m", "tegula", "stand-in", "newest").returncode == 2
