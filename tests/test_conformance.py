"""The runner of outside suites survives what tests do to it, and waives no more than it should."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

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

CARD_SUITE = """
import os, torch, triton, triton.language as tl

@triton.jit
def double(x):
    tl.store(x, tl.load(x) * 2)

def doubled(x):
    assert x.is_cuda and torch.cuda.get_device_capability() == (9, 0)
    y = torch.empty(1, device=x.device).copy_(x)
    double[(1,)](y)
    return y

library = torch.library.Library("suite", "DEF")
library.define("doubled(Tensor x) -> Tensor")
library.impl("doubled", doubled, "CUDA")
library.define("compiled(Tensor x) -> Tensor")
one = torch.ones(1, device="cuda")

def test_launches(): assert doubled(one) == 2
def test_operator_in_python(): assert torch.ops.suite.doubled(one) == 2
def test_wrong(): assert doubled(one) == 3
def test_dies():
    doubled(one)
    os._exit(3)
def test_devices():
    with torch.device("cuda"):
        made_there = torch.zeros(2)
    moved = torch.nn.Linear(1, 1).to("cuda").weight
    assert all(x.device.type == "cuda" for x in (made_there[1:], moved, one + 1, torch.ones(1).cuda()))
    assert not (one.cpu().is_cuda or torch.ones(1).is_cuda) and one.is_cuda
def test_fails_early(): raise KeyError
def test_graph(): torch.cuda.CUDAGraph()
def test_compiled_operator(): torch.ops.suite.compiled(one)
def test_endless():
    while True: pass
"""


def run(folder, suite, *options):
    """Each test function's result."""
    (folder / "test_suite.py").write_text(suite)
    runner = Path(__file__).parents[1] / "scripts" / "conformance"
    results = folder / "results.json"
    command = [sys.executable, runner, folder, "--workers=1", f"--json={results}", *options]
    assert subprocess.run(command, check=False).returncode == 1
    return {row["case"].partition("::test_")[2].partition("[")[0]: row for row in json.loads(results.read_text())}


def test_outcomes(tmp_path):
    rows = run(tmp_path, SUITE, "--sample=8", "--allow=test_allowed", '--allow-assert=message != ""')
    assert {name: row["outcome"] for name, row in rows.items()} == {
        "many": "passed",
        "dies": "failed",
        "skips": "skipped",
        "text": "waived",
        "number_after_text": "failed",
        "allowed": "waived",
        "allowed_assert": "waived",
        "not_allowed": "failed",
    }


def test_cases_that_launch_on_a_host_card(tmp_path):
    pytest.importorskip("torch")
    rows = run(tmp_path, CARD_SUITE, "--host-card=90", "--launching=9", "--most-work=5")
    assert {name: (row["outcome"], row["kernels"]) for name, row in rows.items()} == {
        "launches": ("passed", ["double"]),
        "operator_in_python": ("passed", ["double"]),
        "wrong": ("failed", ["double"]),
        "dies": ("failed", ["double"]),
        "devices": ("launched no kernel", []),
        "fails_early": ("failed", []),
        "graph": ("needs a card", []),
        "compiled_operator": ("needs a CUDA operator", []),
        "endless": ("too large", []),
    }
