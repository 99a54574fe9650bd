"""Runs the tests in aliased/, in few processes since each takes seconds to import Inductor."""

import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("aliased")
FUNCTIONS = FOLDER / "test_functions.py"


@pytest.mark.parametrize("words", [[FUNCTIONS], [FOLDER, "--ignore", FUNCTIONS]], ids=["functions", "features"])
def test_under_the_alias(words, request):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", *["--full"] * request.config.getoption("--full")]
    command = [sys.executable, "-m", "tegula", "run", "-m", "pytest", *options, *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
