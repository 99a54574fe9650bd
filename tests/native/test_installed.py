"""The C and C++ APIs as a user meets them: installed, and from outside the checkout."""

import json
import platform
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KEPT = ROOT / "tests/native/format1"

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kept bundle has code for x86-64")


def exported(installed, library):
    listing = installed.run("llvm-nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout
    return set(listing.split())


def declared(installed, header):
    text = (installed.prefix / "include/tegula" / header).read_text()
    return set(re.findall(r"^(?!static|typedef)\w[\w *]* (tegula_\w+)\(", text, re.MULTILINE))


def test_runtime_library_is_small_and_is_exactly_its_header(installed):
    library = installed.prefix / "lib/libtegula_runtime.so"
    assert library.stat().st_size < 1_000_000
    assert exported(installed, library) == declared(installed, "runtime.h")
    needed = installed.run("llvm-readelf", "--needed-libs", library).stdout
    assert not re.search("tegula\\.so|stdc|LLVM|python", needed)


def test_full_library_has_both_headers_and_no_python(installed):
    library = installed.prefix / "lib/libtegula.so"
    assert exported(installed, library) >= declared(installed, "runtime.h") | declared(installed, "tegula.h")
    assert "python" not in installed.run("llvm-readelf", "--needed-libs", library).stdout


@pytest.mark.parametrize(("name", "headers"), [("tegula", "runtime tegula"), ("tegula_runtime", "runtime")])
def test_program_linked_against_release_0_1_still_loads(installed, tmp_path, name, headers):
    library = installed.prefix / f"lib/lib{name}.so"
    assert f"soname: [{library.name}.0]" in installed.run("llvm-readelf", "--dynamic", library).stdout

    # All that a linker saw of that release's library: these functions, and a soname without a version.
    lists = [ROOT / f"tests/native/exports_0.1/{header}.txt" for header in headers.split()]
    functions = [function for file in lists for function in file.read_text().split()]
    (tmp_path / "stub.c").write_text("".join(f"void {function}(void) {{}}" for function in functions))
    installed.run("clang", "-shared", "stub.c", f"-Wl,-soname,{library.name}", "-o", "stub.so", cwd=tmp_path)
    (tmp_path / "program.c").write_text(
        "#include <stdio.h>\n"
        + "".join(f"char* {function}(void); void* uses_{function} = {function};" for function in functions)
        + "int main(void) { puts(tegula_version()); }"
    )
    installed.run("clang", "program.c", "stub.so", "-o", "program", cwd=tmp_path)

    assert library.name in installed.run("llvm-readelf", "--needed-libs", tmp_path / "program").stdout.split()
    output = installed.run(tmp_path / "program", env={"LD_LIBRARY_PATH": str(library.parent)}).stdout
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", output)


def test_nothing_installed_names_the_checkout(installed):
    for file in (installed.prefix / "lib").glob("*/**/*.*"):
        assert str(ROOT) not in file.read_text()


def test_c_example_runs_from_source_and_from_a_bundle(installed, tmp_path):
    build = installed.build_project(ROOT / "examples/c", tmp_path)
    assert installed.run(build / "vector_add", cwd=tmp_path).stdout.endswith(", 0 wrong\n")

    # As docs/manual/c.md has it.
    page = (ROOT / "docs/manual/c.md").read_text().replace("\\\n", "")
    command = re.search(r"^tegula compile .*", page, re.MULTILINE)
    installed.run("sh", "-c", command[0], cwd=tmp_path)
    assert installed.run(build / "vector_add_from_bundle", "add.tegula", cwd=tmp_path).stdout.endswith(", 0 wrong\n")

    (tmp_path / "cut.tegula").write_bytes((tmp_path / "add.tegula").read_bytes()[:1000])
    for name, message in [("cut.tegula", "cut.tegula is truncated"), ("gone", "cannot read gone: No such file")]:
        result = installed.run(build / "vector_add_from_bundle", name, cwd=tmp_path, check=False)
        assert (result.returncode, message in result.stderr) == (1, True)


def test_c_example_builds_with_pkg_config(installed, tmp_path):
    program = installed.compile(ROOT / "examples/c/vector_add.c", tmp_path / "vector_add")
    assert installed.run(program, ROOT / "examples/c/add_kernel.py").stdout.endswith(", 0 wrong\n")


@pytest.mark.skipif(not shutil.which("g++"), reason="needs GCC")
def test_headers_suit_gcc(installed):
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    installed.run("g++", *flags, "-Iinclude", ROOT / "bench/native/launch_cost.cpp")


@on_x86
def test_bundle_of_format_1_runs_through_the_runtime_library(installed, tmp_path):
    program = installed.compile(KEPT / "run.cpp", tmp_path / "run", package="tegula-runtime")
    output = installed.run(program, KEPT / "kept.tegula", "cpu").stdout
    assert output.count("right: ") == 4
    assert "nudge: -0.000000" in output


@on_x86
def test_launches_reach_the_driver_as_they_should(installed, tmp_path):
    driver = ROOT / "tests/runtime/cuda/recording_driver.cpp"
    installed.run("clang++", "-std=c++20", "-shared", "-fPIC", driver, "-o", tmp_path / "libcuda.so.1")
    program = installed.compile(ROOT / "tests/native/recorded_launches.cpp", tmp_path / "program", "-ldl")
    output = installed.run(program, KEPT / "kept.tegula", KEPT / "kept.py", env={"LD_LIBRARY_PATH": str(tmp_path)})
    steps = {name: lines for name, *lines in map(str.splitlines, output.stdout.split("== ")[1:])}

    def calls(step, kind):
        return [call for call in map(json.loads, steps[step][1:]) if call["call"] == kind]

    for step in ("bundled", "compiled", "guard fails"):
        (launch,) = calls(step, "launch")
        assert (launch["device"], launch["stream"]) == (1, 77)
        assert launch["parameters"][3:] == [1024, 1024, 1 << 30 if step == "guard fails" else 1024]
        assert len(calls(step, "load")) == 1
        assert bool(calls(step, "encode")) == (step != "guard fails")
    assert calls("again", "launch")[0]["parameters"] == calls("bundled", "launch")[0]["parameters"]
    assert steps["other GPU"] == ["matmul: argument 'c' is on cuda:0, which cuda:1 cannot reach"]
    assert "argument 'c' is in pageable host memory" in steps["pageable"][0]
    assert steps["on the CPU"] == ["matmul: argument 'a' is on cuda:1, which cpu cannot reach"]
    assert steps["allocations"] == ["0"]


@pytest.mark.slow
def test_yardstick_gives_the_same_bits_from_cpp(installed, tmp_path):
    build = installed.build_project(ROOT / "bench/native", tmp_path)
    script = ROOT / "bench/native/against_python.py"
    installed.run("python", script, build / "yardstick", "--rounds=1", env={"PYTHONPATH": str(ROOT / "python")})
