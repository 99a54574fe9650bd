"""Whole training steps, with Inductor's workers and caches."""

import copy
import shutil

import pytest
import torch
from against_eager import assert_matches_eager
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile, shutdown_compile_workers
from torch._inductor.utils import clear_caches

import tegula


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.project = nn.Embedding(50, 32), nn.LayerNorm(32), nn.Linear(32, 96, bias=False)
        self.mix = nn.Sequential(nn.RMSNorm(32), nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, tokens):
        x = self.embed(tokens[:, :-1])
        q, k, v = self.project(self.norm(x)).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        scores = (q @ k.mT / 4).masked_fill(x.new_ones(12, 12).triu(1) > 0, -torch.inf)
        x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
        logits = (x + self.mix(x)) @ self.embed.weight.T
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def forget_all_but_the_disk():
    torch._dynamo.reset()
    clear_caches()
    counters.clear()


@pytest.fixture
def workers(monkeypatch):
    """A warm pool. Until it is warm Inductor compiles in this process, which is now made to fail."""
    with config.patch(compile_threads=2):
        AsyncCompile.warm_pool()
        AsyncCompile.wait_pool_ready()
        # Inductor may still try a smaller block of a reduction here, once it has loaded the first.
        with config.patch(dynamic_scale_rblock=False):
            monkeypatch.setattr(tegula, "compile", None)
            yield
        shutdown_compile_workers()


def test_transformer_trains_as_in_eager_on_kernels_from_workers(device, launched, workers):
    eager = Transformer().to(device)
    model = copy.deepcopy(eager)
    batches = torch.randint(50, (3, 4, 13), device=device)

    def train(forward, parameters):
        optimizer = torch.optim.SGD(parameters, lr=0.05, momentum=0.9)
        for tokens in batches:
            optimizer.zero_grad()
            loss = forward(tokens)
            loss.backward()
            optimizer.step()
        return loss, parameters, [parameter.grad for parameter in parameters]

    got = train(torch.compile(model, fullgraph=True), list(model.parameters()))
    torch.testing.assert_close(got, train(eager, list(eager.parameters())), rtol=1e-4, atol=1e-4)
    assert len(set(launched)) > 10


def test_warm_cache_needs_no_back_end(device, launched, tmp_path, monkeypatch):
    """Inductor keeps copies of Tegula's entries beside its graphs, and puts them back wherever the cache then is."""
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv("TEGULA_CACHE_DIR")

    def function(x, y):
        return (x.exp() + 1).log_softmax(1).cos(), y.sin()

    x, y = torch.randn(9, 40, device=device, requires_grad=True), torch.randn(100, device=device)
    forget_all_but_the_disk()
    assert_matches_eager(function, x, y, tolerance=1e-4)
    assert counters["inductor"]["fxgraph_cache_miss"] == 2

    forget_all_but_the_disk()
    shutil.rmtree(tmp_path / "TRITON_CACHE_DIR")
    launched.clear()
    restored, compile = [], tegula.compile

    def compile_again(*args, **kwargs):
        entries = set(tmp_path.glob("TRITON_CACHE_DIR/*/kernel.tegula"))
        kernel = compile(*args, **kwargs)
        restored.append(tmp_path / "TRITON_CACHE_DIR" / kernel.hash / "kernel.tegula" in entries)
        return kernel

    monkeypatch.setattr(tegula, "compile", compile_again)
    assert_matches_eager(function, x, y, tolerance=1e-4)
    assert counters["inductor"]["fxgraph_cache_hit"] == 2 and launched
    assert all(restored)
    # What the static launcher runs is ready without so much as the front end.
    assert counters["inductor"]["triton_bundler_load_static_autotuner"] if device == "cuda" else restored
