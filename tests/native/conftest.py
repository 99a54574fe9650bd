"""An installed copy of the built tree, and ways to build programs against it outside the checkout."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/release"


@dataclass(frozen=True)
class Installed:
    prefix: Path

    @property
    def environment(self):
        """What a user sets for a prefix of their own. Nothing in it leads to the checkout."""
        return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(self.prefix),
            "PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig"),
        }

    def run(self, *command, cwd=None, env=None, check=True):
        """`env` is added to the environment. Unless `check` is false, a failure shows the output."""
        result = subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.prefix,
            env=self.environment | (env or {}),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0 or not check, (
            f"{result.args} gave {result.returncode}:\n{result.stdout}{result.stderr}"
        )
        return result

    def compile(self, source, program, *flags, package="tegula"):
        """Builds one C or C++ file with the flags that pkg-config gives."""
        compiler = ["clang", "-std=c99"] if Path(source).suffix == ".c" else ["clang++", "-std=c++20"]
        found = self.run("pkg-config", "--cflags", "--libs", package).stdout.split()
        warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        self.run(*compiler, *warnings, source, "-o", program, *found, *flags)
        return program

    def build_project(self, folder, place, *definitions):
        """Copies a CMake project to `place` and builds it in `place / "build"`, which it returns."""
        shutil.copytree(folder, place, dirs_exist_ok=True)
        compilers = {"CC": "clang", "CXX": "clang++"}
        self.run("cmake", "-S", place, "-B", place / "build", "-G", "Ninja", *definitions, env=compilers)
        self.run("cmake", "--build", place / "build")
        return place / "build"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("needs the build that scripts/test makes")
    # It is moved afterwards, so that nothing may rely on where it was put.
    place = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", place / "first"], check=True, stdout=subprocess.DEVNULL)
    return Installed((place / "first").rename(place / "prefix"))
