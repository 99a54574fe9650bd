"""The CUDA device, without a GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COMPILER = os.environ.get("CXX") or shutil.which("clang++") or shutil.which("c++")
HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")

pytestmark = pytest.mark.skipif(not COMPILER, reason="needs a C++ compiler")


@pytest.mark.skipif(not (HEADERS / "cuda.h").exists(), reason="needs NVIDIA's cuda.h")
def test_declarations_agree_with_the_toolkit():
    includes = ["-I", HERE.parents[1] / "src", "-isystem", HEADERS]
    subprocess.run([COMPILER, "-std=c++20", "-fsyntax-only", *includes, HERE / "cuda/declarations.cpp"], check=True)


def test_scenarios_on_a_recording_driver(tmp_path):
    # Once a library of this name is loaded, it is the one that Tegula's dlopen finds.
    library = tmp_path / "libcuda.so.1"
    flags = ["-std=c++20", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run([COMPILER, *flags, HERE / "cuda/recording_driver.cpp", "-o", library], check=True)
    environment = os.environ | {"RECORDING_DRIVER": str(library), "HAS_PTXAS": os.environ.get("TEGULA_ASSEMBLE", "0")}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        HERE / "cuda/scenarios.py",
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
