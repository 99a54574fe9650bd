"""The CUDA and HIP devices, without a GPU."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from common import as_options_ask, cases, with_persistence

import tegula

HERE = Path(__file__).parent
COMPILER = os.environ.get("CXX") or shutil.which("clang++") or shutil.which("c++")
HEADERS = {
    "cuda": Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include/cuda.h"),
    "hip": Path(os.environ.get("HIP_HEADERS", "/opt/rocm/include"), "hip"),
}

pytestmark = pytest.mark.skipif(not COMPILER, reason="needs a C++ compiler")


@pytest.mark.parametrize("vendor", HEADERS)
def test_declarations_agree_with_the_vendors_header(vendor):
    if not HEADERS[vendor].exists():
        pytest.skip(f"needs {HEADERS[vendor]}")
    includes = ["-I", HERE.parents[1] / "src", "-isystem", HEADERS[vendor].parent]
    subprocess.run([COMPILER, "-std=c++20", "-fsyntax-only", *includes, HERE / vendor / "declarations.cpp"], check=True)


def build_driver(vendor, library):
    """Once a library of the driver's name is loaded, it is the one that Tegula finds."""
    flags = ["-std=c++20", "-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
    subprocess.run([COMPILER, *flags, HERE / vendor / "recording_driver.cpp", "-o", library], check=True)
    return library


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return build_driver("cuda", tmp_path_factory.mktemp("cuda") / "libcuda.so.1")


@pytest.fixture(scope="module")
def hip(tmp_path_factory):
    return build_driver("hip", tmp_path_factory.mktemp("hip") / "libamdhip64.so")


def run_scenarios(driver, path):
    settings = {"RECORDING_DRIVER": str(driver), "HAS_PTXAS": os.environ.get("TEGULA_ASSEMBLE", "0")}
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-o", f"pythonpath={HERE}"]
    command = [sys.executable, "-m", "pytest", *options, path]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@with_persistence
@pytest.mark.parametrize("vendor", ["cuda", "hip"])
def test_scenarios_on_a_recording_driver(vendor, request):
    run_scenarios(request.getfixturevalue(vendor), HERE / vendor / "scenarios.py")


def test_bundles_on_a_recording_driver(cuda):
    run_scenarios(cuda, HERE / "cuda/bundles.py")


MULTIPLY = """
import numpy as np, recorded
x = tegula.DeviceArray((128, 128), np.float16)
compiled = recorded.matmul[1, 1](x, x, x, 128, 128, 128, 128)
print("tcgen05" in compiled.asm["ptx"], len(recorded.calls("launch")))
"""
ONLY_COMPILE = """
import recorded
signature = dict(a="*fp16", b="*fp16", c="*fp16", M="i32", N="i32", K="i32")
compiled = tegula.compile(tegula.compiler.ASTSource(recorded.matmul, signature, {"B": 128}), "sm_100")
print("tcgen05" in compiled.asm["ptx"], len(recorded.calls("retain")))
"""


def on_card(driver, capability, source, cache):
    settings = {"RECORDING_DRIVER": str(driver), "RECORDED_CAPABILITY": str(capability), "TEGULA_PTXAS": ""}
    return outcome(source, [HERE, Path(np.__file__).parents[1]], TEGULA_CACHE_DIR=str(cache), **settings)


def test_a_card_that_fails_its_check_gets_proven_instructions(cuda, tmp_path):
    """The recording driver runs nothing, so the first specimen already comes back wrong."""
    assert on_card(cuda, 100, ONLY_COMPILE, tmp_path) == "True 0\n"
    result, complaint = on_card(cuda, 100, MULTIPLY, tmp_path).splitlines()
    assert "on sm_100, tcgen05.mma on f16 gave wrong numbers" in complaint and result == "False 2"
    assert on_card(cuda, 100, MULTIPLY, tmp_path) == f"False 1\n{complaint}\n"
    assert on_card(cuda, 100, ONLY_COMPILE, tmp_path) == f"False 0\n{complaint}\n"

    (verdict,) = tmp_path.glob("*/verdict.tegula")
    verdict.write_text("passed")
    assert on_card(cuda, 100, MULTIPLY, tmp_path) == "True 1\n"
    verdict.write_text("began at 1000")
    assert "an earlier check never ended" in on_card(cuda, 100, MULTIPLY, tmp_path)


MULTIPLY_ON_AMD = """
import numpy as np, re, recorded
x = tegula.DeviceArray((128, 128), np.float16)
listing = recorded.matmul[1, 1](x, x, x, 128, 128, 128, 64, num_stages=2).asm["amdgcn"]
print(*sorted({*re.findall(r"v_mfma|v_wmma|_tr_b16|lds$", listing, re.M)}), len(recorded.calls("launch")))
"""


@as_options_ask
@cases(
    "chip specimen unproven",
    ("gfx1100", "wmma 16x16x16 on i8", "v_wmma"),
    pytest.param("gfx950", "mfma 16x16x128 on f8e4m3", "_tr_b16 lds v_mfma", marks=pytest.mark.slow),
)
def test_an_amd_card_that_fails_its_check_multiplies_without_matrix_cores(hip, tmp_path, chip, specimen, unproven):
    def multiply():
        settings = {"RECORDING_DRIVER": str(hip), "RECORDED_CHIP": chip, "TEGULA_CACHE_DIR": str(tmp_path)}
        return sorted(outcome(MULTIPLY_ON_AMD, [HERE, Path(np.__file__).parents[1]], **settings).splitlines())

    result, complaint = multiply()
    assert f"on {chip}, {specimen} gave wrong numbers" in complaint and result == "2"
    assert multiply() == ["1", complaint]
    (verdict,) = tmp_path.glob("*/verdict.tegula")
    verdict.write_text("passed")
    assert multiply() == [f"{unproven} 1"]


def test_an_unknown_card_has_the_shared_memory_that_its_driver_reports(cuda, tmp_path):
    source = MULTIPLY.replace("128, 128)\n", "128, 128, num_stages=6)\n") + "print(compiled.metadata.shared)"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEGULA_PLAN", "plain")
        assert on_card(cuda, 150, source, tmp_path) == f"False 1\n{6 * 32 << 10}\n"


def copy_to(library, folder):
    folder.mkdir(parents=True)
    return Path(shutil.copy(library, folder))


def outcome(source, path=(), **settings):
    """What a program prints that sees Tegula, the folders of `path`, and no other package or real NVIDIA card."""
    folders = os.pathsep.join(map(str, [Path(tegula.__file__).parents[1], *path]))
    environment = os.environ | {"PYTHONPATH": folders, "CUDA_VISIBLE_DEVICES": ""} | settings
    command = [sys.executable, "-S", "-c", f"import ctypes, tegula\n{source}"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


SHOW = """
print(tegula.runtime.driver.active.get_current_target().backend)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libamdhip64" in line})
"""


def test_hip_is_pytorchs_copy_whenever_there_is_one(hip, tmp_path):
    """Two copies would know nothing of each other's memory."""
    rocm, pytorchs = copy_to(hip, tmp_path / "rocm/lib"), copy_to(hip, tmp_path / "packages/torch/lib")
    installed = {"ROCM_PATH": str(tmp_path / "rocm")}
    assert outcome(SHOW, **installed) == f"hip\n{rocm}\n"
    assert outcome(f"ctypes.CDLL('{pytorchs}'){SHOW}", **installed) == f"hip\n{pytorchs}\n"
    assert outcome(SHOW, [tmp_path / "packages"], **installed) == f"hip\n{pytorchs}\n"


def test_machine_with_both_vendors_follows_the_program(cuda, hip, tmp_path):
    copy_to(hip, tmp_path / "lib")
    assert outcome(f"ctypes.CDLL('{cuda}'){SHOW}", ROCM_PATH=str(tmp_path)) == "cuda\n\n"
    assert outcome(f"ctypes.CDLL('{cuda}'), ctypes.CDLL('{hip}'){SHOW}") == f"hip\n{hip}\n"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"RECORDED_VERSION": "50731921"}, "ROCm 6 or later"),
        ({"RECORDED_CHIP": "gfx1030"}, "cannot compile for gfx1030"),
        ({"RECORDED_CHIP": ""}, "HIP did not start: recorded failure (HIP error 100)"),
    ],
)
def test_hip_that_cannot_serve_says_why(hip, setting, message):
    source = f"ctypes.CDLL('{hip}')\ntegula.runtime.driver.set_active(tegula.compat.backends.HIPDriver()){SHOW}"
    assert message in outcome(f"import tegula.compat.backends\n{source}", **setting)
