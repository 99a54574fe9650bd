"""Whole programs, each in processes of its own: the examples, the benchmark's models, and mistakes in starting up."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tegula

ROOT = Path(__file__).parents[2]
TWO_RANKS = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def _empty_caches(tmp_path, monkeypatch):
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TEGULA_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")


def python(*words, succeeds=True, **environment):
    command = [sys.executable, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout if succeeds else result.stdout + result.stderr


def losses(output):
    return [float(loss) for loss in re.findall(r"loss (\S+)", output)]


def test_fusion_example_needs_no_triton(tmp_path):
    packages = tmp_path / "packages"
    packages.mkdir()
    for entry in Path(torch.__file__).parents[1].iterdir():
        if "triton" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    path = os.pathsep.join([str(Path(tegula.__file__).parents[1]), str(packages)])
    output = python("-S", ROOT / "examples/fusion.py", PYTHONPATH=path)
    assert "tl_math.sin(" in output and "The results agree" in output


def test_another_build_does_not_use_the_cached_graph():
    code = """if True:
        import sys, torch, tegula
        tegula._native.build_id = lambda: sys.argv[1]
        tegula.install()
        torch.compile(lambda x: x + 1, options={"cpu_backend": "triton"})(torch.ones(8))
        print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])"""
    assert [int(python("-c", code, build)) for build in ("one", "other", "one")] == [0, 0, 1]


@pytest.mark.slow
def test_gpt_example_learns_the_same_compiled_or_not():
    eager, compiled = (losses(python(ROOT / "examples/gpt/train.py", "--steps", 20, *x)) for x in ([], ["--compile"]))
    assert eager[-1] < eager[0] - 1 and compiled == pytest.approx(eager, abs=0.02)


def test_two_ranks_share_a_cache_and_stay_in_step(tmp_path):
    output = python(*TWO_RANKS, ROOT / "examples/gpt/train.py", "--steps", 10, "--layers", 1, "--compile")
    first, last = losses(output)
    one, other = re.findall(r"weights sum to (\S+)", output)
    assert last < first - 1 and one == other
    assert len(list(tmp_path.glob("TEGULA_CACHE_DIR/*/kernel.tegula"))) > 6


@needs_gpu
@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "llama", "resnet50"])
def test_model_matches_eager_on_gpu(name):
    pytest.importorskip("torchvision" if name == "resnet50" else "transformers")
    assert " ok: " in python(ROOT / "bench/models.py", name, "--compilers", "tegula", TORCHINDUCTOR_COMPILE_THREADS="4")


@needs_gpu
@pytest.mark.skipif(torch.version.hip is not None, reason="Inductor leaves its asserts out on AMD")
def test_index_out_of_bounds_is_explained_on_gpu():
    code = "import torch; print(torch.compile(lambda x, i: x[i] + 1)(torch.ones(9).cuda(), torch.arange(10).cuda()))"
    assert "index out of bounds" in python("-m", "tegula", "run", "-c", code, succeeds=False)
