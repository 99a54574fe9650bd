"""The scripts that check the tree and draw its chart."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]


def run(script, *arguments):
    return subprocess.run([sys.executable, ROOT / script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "included", "complaint"),
    [
        ("src/gpu/lower/dot.cpp", '"ir/function.h"', ""),
        ("src/ir/fold.cpp", '"passes/simplify.cpp"', "src/ir/fold.cpp:1: ir may not include passes"),
        ("src/simulator/warp.h", '"gpu/layout/layout.h"', "src/simulator/warp.h:1: simulator may not include gpu"),
        ("src/runtime/kernel.h", "<tegula/runtime.h>", "src/runtime/kernel.h:1: runtime may not include tegula"),
        ("include/tegula/tegula.h", '"ir/type.h"', "include/tegula/tegula.h:1: tegula may not include ir"),
        ("src/metal/kernel.cpp", "<vector>", "src/metal: give this folder its place in scripts/check_includes.py"),
    ],
)
def test_includes_must_point_one_way(file, included, complaint, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"#include {included}\n")
    result = run("scripts/check_includes.py", tmp_path)
    assert (result.returncode, result.stdout.strip()) == (bool(complaint), complaint)


@pytest.mark.parametrize(
    ("text", "circle"),
    [
        ("import os, json.decoder", ""),
        ("from pack import leaf", ""),  # The package's own `__init__.py` has started already.
        ("is_ours = __name__.startswith('pack')", ""),
        ("import pack.high", "low high"),
        ("from . import high", "low high"),
        ("from .high import thing", "low high"),
        ("def late(): from pack.high import thing", "low high"),
        ("if TYPE_CHECKING: from pack.high import thing", "low high"),
        ("importlib.import_module('.high', __package__)", "low high"),
        ("ADAPTERS = {'torch': 'pack.high:adapt'}", "low high"),
        ("from pack import thing", "low __init__ high"),
        ("sys.modules['pack']", "low __init__ high"),
        ("import pack.folder.leaf", "low folder/__init__ high"),
    ],
)
def test_imports_must_not_form_a_circle(text, circle, tmp_path):
    files = {"low": text, "high": "import pack.low", "leaf": "", "folder/leaf": ""}
    (tmp_path / "pack/folder").mkdir(parents=True)
    for name, content in (files | dict.fromkeys(["__init__", "folder/__init__"], "import pack.high")).items():
        (tmp_path / f"pack/{name}.py").write_text(content)
    result = run("scripts/check_imports.py", tmp_path / "pack")
    places = {step.partition(": imports ")[0] for step in result.stdout.splitlines()[1:]}
    assert (result.returncode, places) == (bool(circle), {f"pack/{name}.py:1" for name in circle.split()})


def test_chart_draws_each_speed_to_scale(tmp_path):
    ours = {"seconds": 1e-3, "library_seconds": 2e-3, "flops": 6e11, "traffic": 0}
    results = {
        "tegula": {"workloads": {"matmul": ours, "add": ours | {"flops": 0, "traffic": 3e9}, "a<b": {"failed": "!"}}},
        "triton": {"workloads": {"matmul": ours | {"seconds": 4e-3}, "add": {"failed": "!"}}},
    }
    (tmp_path / "figures.json").write_text(json.dumps(results))
    result = run("bench/chart.py", tmp_path / "figures.json", "--machine", "A & B", "--output", tmp_path / "speed.svg")
    assert result.returncode == 0, result.stderr

    rows = {row.get("aria-label"): row for row in ElementTree.parse(tmp_path / "speed.svg").findall("{*}g")}
    labels = {name: [text.text for text in row.findall("{*}text")] for name, row in rows.items()}
    assert labels == {
        "matmul": ["matmul", "TFLOP/s", "600", "150", "300"],
        "add": ["add", "GB/s", "3,000", "failed", "1,500"],
        "a<b": ["a<b", None, "failed", "not run", "not run"],
    }
    widths = [float(bar.get("width")) for bar in rows["matmul"].findall("{*}rect")]
    assert [width / widths[0] for width in widths] == [1, 0.25, 0.5]


def test_names_of_triton_that_a_tree_uses(tmp_path):
    lines = [
        "import triton.language as tl",
        "from triton.runtime.driver import driver",
        "from library.triton_utils import triton",
        "tl.load, tl.absent.deeper, triton.knobs.runtime.jit_cache_hook",
        "hasattr(triton, 'perhaps')",
        "code = 'x = tl.generated(y)'",
        "try: from triton.optional import thing",
        "except ImportError: pass",
    ]
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/kernels.py").write_text("\n".join(lines))
    result = run("scripts/triton_names.py", tmp_path / "tree")
    assert result.returncode == 1 and result.stdout.splitlines()[:-1] == [
        "triton.language.absent.deeper  needed  tree  tree/kernels.py:4",
        "triton.language.generated  needed  tree  tree/kernels.py:6",
        "triton.optional.thing  probed  tree  tree/kernels.py:7",
        "triton.perhaps  probed  tree  tree/kernels.py:5",
    ]
