import os
from pathlib import Path

import pytest
import torch
import triton
from torch._inductor import config
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

assert triton.__name__ == "tegula"


@pytest.fixture(scope="session", autouse=True)
def _inductor(tmp_path_factory, _session_environment):
    """Empty caches and no workers. With no C++ compiler either, Inductor cannot fall back on its own CPU back end."""
    settings = {"cpu_backend": "triton", "compile_threads": 1, "cpp.cxx": ("no-compiler",), "cpp.vec_isa_ok": False}
    with pytest.MonkeyPatch.context() as patch, config.patch(settings):
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        patch.setenv("TRITON_CACHE_DIR", os.environ["TEGULA_CACHE_DIR"])
        yield


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()


@pytest.fixture(
    params=["cpu", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sim:sm_90", "sim:gfx942")), "cuda"]
)
def device(request, monkeypatch):
    if request.param == "cuda":
        return request.getfixturevalue("cuda")
    monkeypatch.setenv("TEGULA_TARGET", request.param)
    return "cpu"


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return "cuda"


@pytest.fixture
def launched(monkeypatch):
    """Inductor's kernels as they run. Each must be one that Tegula compiled, and so be in Tegula's cache."""
    kernels, run = [], CachingAutotuner.run

    def record(kernel, *args, **kwargs):
        result = run(kernel, *args, **kwargs)
        assert Path(triton.knobs.cache.dir, kernel.launchers[0].cache_hash, "kernel.tegula").exists()
        kernels.append(kernel)
        return result

    monkeypatch.setattr(CachingAutotuner, "run", record)
    return kernels
