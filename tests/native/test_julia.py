"""The Julia package as it is installed, and its page of the manual."""

import os
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
JULIA = os.environ.get("JULIA") or shutil.which("julia")


@pytest.fixture(scope="module")
def julia(installed, tmp_path_factory):
    if not JULIA:
        pytest.skip("needs Julia")
    environment = {
        "JULIA_LOAD_PATH": f"{installed.prefix}/share/tegula/julia:@stdlib",
        "JULIA_DEPOT_PATH": f"{tmp_path_factory.mktemp('depot')}:",
    }
    return lambda script: installed.run(JULIA, "--startup-file=no", "--optimize=0", script, env=environment).stdout


def test_example(julia, tmp_path):
    shutil.copytree(ROOT / "examples/julia", tmp_path, dirs_exist_ok=True)
    assert julia(tmp_path / "softmax.jl") == "axpy and softmax agree with Julia\n"


def test_package(julia, installed):
    assert "Pass" in julia(installed.prefix / "share/tegula/julia/Tegula/test/runtests.jl")


def test_manual_shows_the_example():
    example = "".join(file.read_text() for file in (ROOT / "examples/julia").glob("*.*"))
    blocks = re.findall(r"```(?:julia|python)\n(.*?)```", (ROOT / "docs/manual/julia.md").read_text(), re.DOTALL)
    assert blocks
    assert [block for block in blocks if block not in example] == []
