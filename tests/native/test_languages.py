"""Kernels written in C++ and in Rust: the examples and the crate, built against an installed copy."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ["vector_add", "softmax", "matmul", "ahead_of_time"]


def instructions(ptx):
    """In any order and with any registers, since C++ leaves the order of a call's arguments open."""
    lines = (re.sub(r"//.*", "", line).strip() for line in ptx.splitlines())
    return sorted(re.sub(r"(%[A-Z]+)\d+", r"\1", line) for line in lines if line and not line.startswith("."))


def python_matmul(installed, folder, example):
    """The PTX of the Python kernel, for the signature in `example`."""
    signature = "".join(re.findall(r'"([^"]*)"', re.search(r"signature =(.*?);", example.read_text(), re.S)[1]))
    signature = signature.replace("\\\n", "") + ", WRAP=False"
    command = ["tegula", "compile", ROOT / "bench/kernels.py", "--kernel", "matmul", "--signature", signature]
    installed.run(*command, "--target", "sm_90", "--emit", "asm", "-o", folder / "python.ptx")
    expected = (folder / "python.ptx").read_text()
    assert "wgmma.mma_async" in expected
    return expected


def test_cpp_examples(installed, tmp_path):
    # Nothing else is built with GCC. It needs its own linker, and the toolchain's comes first on the PATH.
    compiler = Path(shutil.which("g++") or shutil.which("clang++"))
    flags = f"-DCMAKE_CXX_FLAGS=-B{compiler.parent} -Wall -Wextra -Wpedantic -Werror"
    build = installed.build_project(ROOT / "examples/cpp", tmp_path, f"-DCMAKE_CXX_COMPILER={compiler}", flags)
    for name in EXAMPLES:
        assert " right on " in installed.run(build / name, cwd=tmp_path).stdout
    expected = python_matmul(installed, tmp_path, ROOT / "examples/cpp/ahead_of_time.cpp")
    assert instructions((tmp_path / "matmul.ptx").read_text()) == instructions(expected)


@pytest.fixture
def cargo(installed, tmp_path):
    """Runs Cargo in a copy of the crate, which finds the installed library through pkg-config."""
    shutil.copytree(ROOT / "rust", tmp_path / "crate", ignore=shutil.ignore_patterns("target"))

    def run(verb, *arguments, folder="crate", env=None, check=True):
        env = {"CARGO_PROFILE_DEV_DEBUG": "false", "CARGO_INCREMENTAL": "0"} | (env or {})
        return installed.run("cargo", verb, "--offline", *arguments, cwd=tmp_path / folder, env=env, check=check)

    return run


def test_rust_crate_and_examples(installed, cargo, tmp_path):
    cargo("test")
    for name in EXAMPLES:
        assert " right on " in cargo("run", "--example", name).stdout
    expected = python_matmul(installed, tmp_path, ROOT / "rust/examples/ahead_of_time.rs")
    assert (tmp_path / "crate/matmul.ptx").read_text() == expected


BUNDLE_USER = """
fn main() {
    let kernel = unsafe { tegula::Module::load_bundle("add.bundle") }.unwrap().kernel("add").unwrap();
    let mut out = [0f32; 2];
    unsafe { kernel.launch([1], tegula::args![&[1f32, 2.0][..], &[3f32, 5.0][..], &mut out[..], 2]) }.unwrap();
    println!("{out:?} {}", std::fs::read_to_string("/proc/self/maps").unwrap().contains("libtegula.so"));
}
"""


def test_a_dependent_crate_runs_a_bundle_without_the_compiler(installed, cargo, tmp_path):
    user = tmp_path / "user"
    (user / "src").mkdir(parents=True)
    (user / "src/main.rs").write_text(BUNDLE_USER)
    (user / "Cargo.toml").write_text(
        '[package]\nname = "user"\nedition = "2021"\n'
        '[dependencies]\ntegula = { path = "../crate", default-features = false }\n'
    )
    command = ["tegula", "compile", ROOT / "bench/kernels.py", "--kernel", "add", "--target", "cpu", "--emit", "bundle"]
    installed.run(*command, "--signature", "*fp32,*fp32,*fp32,i32,16", "-o", user / "add.bundle")

    lost = cargo("build", folder="user", env={"TEGULA_LIB_DIR": str(tmp_path)}, check=False)
    assert lost.returncode != 0
    assert "set TEGULA_LIB_DIR to the folder" in lost.stderr
    assert cargo("run", folder="user").stdout == "[4.0, 7.0] false\n"
