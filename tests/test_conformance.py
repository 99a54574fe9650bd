"""The runner of outside suites survives what tests do to it, and waives no more than it should."""

import json
import subprocess
import sys
from pathlib import Path

SUITE = """
import os, types, pytest
kernel = types.SimpleNamespace(asm={"ptx": ""})

@pytest.mark.parametrize("n", range(50))
def test_many(n): pass
def test_dies(): os._exit(3)
def test_skips(): pytest.skip()
def test_text():
    text = kernel.asm["ttgir"]
    assert "dot" in text
def test_number_after_text():
    assert "mma" in kernel.asm["ptx"]
    assert 1 == 2
def test_allowed():
    with pytest.raises(ValueError) as caught: pass
    assert "no" in str(caught.value)
def test_allowed_assert():
    message = ""
    assert message != ""
def test_not_allowed():
    with pytest.raises(ValueError): pass
"""


def test_outcomes(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    runner = Path(__file__).parents[1] / "scripts" / "conformance"
    options = [
        "--workers=1",
        "--sample=8",
        "--allow=test_allowed",
        '--allow-assert=message != ""',
        f"--json={tmp_path / 'results.json'}",
    ]
    assert subprocess.run([sys.executable, runner, tmp_path, *options], check=False).returncode == 1
    rows = json.loads((tmp_path / "results.json").read_text())
    assert {row["case"].partition("::test_")[2].partition("[")[0]: row["outcome"] for row in rows} == {
        "many": "passed",
        "dies": "failed",
        "skips": "skipped",
        "text": "waived",
        "number_after_text": "failed",
        "allowed": "waived",
        "allowed_assert": "waived",
        "not_allowed": "failed",
    }
