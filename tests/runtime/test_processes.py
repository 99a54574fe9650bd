"""What concerns a whole process: forks, its exit, and leaks."""

import ctypes.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
slow = pytest.mark.slow


def run(script, *arguments, **environment):
    command = [sys.executable, HERE / script, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "moment",
    [
        "while_others_compile",
        "while_others_launch",
        "while_others_launch_on_gnu_openmp",
        "while_another_converts_libdevice",
        "while_a_compilation_is_queued",
        "during_a_checked_launch",
    ],
)
def test_child_of_a_fork_can_compile_and_launch(moment, tmp_path):
    if "openmp" in moment and not ctypes.util.find_library("gomp"):
        pytest.skip("needs GNU's libgomp")
    if "libdevice" in moment and os.environ.get("TEGULA_ASSEMBLE") != "1":
        pytest.skip("needs NVIDIA's tools")
    run("forks.py", moment, TEGULA_CACHE_DIR=str(tmp_path))


def test_first_launch_imports_nothing(tmp_path):
    run("forks.py", "first_launch_imports_nothing", TEGULA_CACHE_DIR=str(tmp_path))


def test_process_exits_cleanly_while_daemon_threads_work(tmp_path):
    run("forks.py", "exit_while_daemons_work", TEGULA_CACHE_DIR=str(tmp_path))


@pytest.mark.parametrize(
    ("work", "count", "target"),
    [
        ("launch", 1_000_000, "cpu"),
        ("launch_in_other_ways", 20_000, "cpu"),
        ("compile_and_drop", 2000, "interpreter"),
        ("compile_and_drop", 50, "cpu"),
        pytest.param("launch", 100_000, "sim:sm_90", marks=slow),
        pytest.param("compile_and_drop", 1000, "cpu", marks=slow),
        pytest.param("compile_and_drop", 1000, "sim:sm_90", marks=slow),
        pytest.param("compile_and_drop", 1000, "sim:gfx942", marks=slow),
    ],
)
def test_nothing_leaks(work, count, target, tmp_path):
    """Allocators and Python's own caches take a little, whatever the count."""
    growth = json.loads(run("leaks.py", work, count, TEGULA_TARGET=target, TEGULA_CACHE_DIR=str(tmp_path)))
    allowed = {"heap bytes": 30_000, "Python objects": 900}
    assert {name: amount for name, amount in growth.items() if amount > allowed.get(name, 0)} == {}
