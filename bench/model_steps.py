"""Training steps for `torch.compile`, measured with whichever compiler `import triton` gives. models.py drives it.

Usage: model_steps.py NAME
Compiles the step, then answers each line of input ("check", "time" or "kernels") with a line of JSON.
"""

import json
import math
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import torch
from filelock import FileLock


@dataclass
class Step:
    forward: Callable  # This is what gets compiled.
    inputs: list
    leaves: list  # Whatever gets a gradient.
    dtype: torch.dtype  # Of autocast.
    seed: torch.Tensor | None = None  # The result's gradient.

    def run(self, forward: Callable, autocast: bool = True) -> list[torch.Tensor]:
        """The result, then the gradients."""
        inputs = self.inputs if autocast else [x.float() if x.is_floating_point() else x for x in self.inputs]
        with torch.autocast("cuda", self.dtype, enabled=autocast):
            result = forward(*inputs)
        return [result.detach(), *torch.autograd.grad(result, self.leaves, self.seed)]


def language_model(model: torch.nn.Module) -> Step:
    def loss(tokens, labels):
        return torch.nn.functional.cross_entropy(model(input_ids=tokens).logits.flatten(0, 1), labels.flatten())

    inputs = [torch.randint(model.config.vocab_size, (8, 1024)) for _ in range(2)]
    return Step(loss, inputs, list(model.parameters()), torch.bfloat16)


def gpt2() -> Step:
    from transformers import GPT2Config, GPT2LMHeadModel

    # Compiled dropout draws other numbers than eager dropout does.
    return language_model(GPT2LMHeadModel(GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, use_cache=False)))


def llama() -> Step:
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 16, "num_key_value_heads": 4}
    return language_model(LlamaForCausalLM(LlamaConfig(num_hidden_layers=4, use_cache=False, **sizes)))


def resnet50() -> Step:
    from torchvision.models import resnet50

    model = resnet50().to(memory_format=torch.channels_last)
    # At full strength the random residual branches amplify rounding until no two runs' gradients are alike.
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):
            torch.nn.init.constant_(parameter, 0.1)
    images = torch.randn(64, 3, 224, 224).to(memory_format=torch.channels_last)

    def loss(images, labels):
        return torch.nn.functional.cross_entropy(model(images), labels, reduction="sum")

    return Step(loss, [images, torch.randint(1000, (64,))], list(model.parameters()), torch.float16)


def flex(width: int) -> Step:
    """Causal attention over 4096 tokens, with a bias that depends on the distance."""
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    shape = (2, 1024 // width, 4096, width)
    q, k, v = inputs = [torch.randn(shape, dtype=torch.bfloat16, requires_grad=True) for _ in range(3)]
    mask = create_block_mask(lambda b, h, row, column: row >= column, None, None, q.size(2), k.size(2), "cuda")

    def forward(q, k, v):
        return flex_attention(q, k, v, lambda score, b, h, row, column: score + (column - row) * 0.002, mask)

    return Step(forward, inputs, inputs, torch.bfloat16, torch.randn_like(v))


STEPS = {
    "gpt2": gpt2,
    "llama": llama,
    "resnet50": resnet50,
    "flex-64": partial(flex, 64),
    "flex-128": partial(flex, 128),
}


def check(step: Step, compiled: Callable) -> dict:
    """Each tensor's distance from a float32 eager step, beside that of an eager step in the same low precision."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        exact = step.run(step.forward, autocast=False)

    def errors(forward: Callable) -> list[float]:
        pairs = zip(step.run(forward), exact, strict=True)
        return [((got.float() - wanted.float()).norm() / wanted.float().norm()).item() for got, wanted in pairs]

    eager, ours = errors(step.forward), errors(compiled)
    torch.cuda.empty_cache()
    matches = all(error <= 2 * allowed + 1e-3 for error, allowed in zip(ours, eager, strict=True))
    return {"matches": matches, "error": max(ours), "eager_error": max(eager)}


def seconds(step: Step, compiled: Callable) -> dict:
    """Over half a second, after as long a warm-up: a card that has rested exceeds its power limit for a while."""

    def spell(steps: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            step.run(compiled)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    step.run(compiled)
    steps = math.ceil(0.5 / spell(3))
    spell(steps)
    each = spell(steps)
    torch.cuda.empty_cache()
    return {"seconds": each}


def kernels(step: Step, compiled: Callable) -> dict:
    """The device's time in each generated kernel, per step."""
    step.run(compiled)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(3):
            step.run(compiled)
        torch.cuda.synchronize()
    torch.cuda.empty_cache()
    events = [event for event in profile.key_averages() if event.key.startswith("triton_")]
    return {"kernels": {event.key: event.device_time_total / 3e6 for event in events}}


@contextmanager
def gpu_to_itself() -> Iterator[None]:
    """Cold starts may overlap, and Inductor would pick its configurations by timings that the others disturb."""
    from torch._inductor.output_code import CompiledFxGraph
    from torch._inductor.runtime.benchmarking import benchmarker

    def alone(function: Callable) -> Callable:
        def call(*args, **kwargs):
            with turn:
                result = function(*args, **kwargs)
                torch.cuda.synchronize()
            return result

        return call

    turn = FileLock(os.path.join(tempfile.gettempdir(), f"tegula-model-steps-{os.getppid()}.lock"))
    with (
        patch.object(benchmarker, "benchmark_gpu", alone(benchmarker.benchmark_gpu)),
        patch.object(CompiledFxGraph, "__call__", alone(CompiledFxGraph.__call__)),
    ):
        yield


def cold_start(step: Step, compiled: Callable) -> dict:
    import triton
    from torch._inductor import async_compile

    # Inductor reports here how long each kernel took to compile, in whichever process that was.
    compiling = Counter()
    async_compile._add_triton_kernel_info = lambda name, info: compiling.update({name: info["compile_time_us"] / 1e6})
    start = time.perf_counter()
    with gpu_to_itself():
        step.run(compiled)
    elapsed = time.perf_counter() - start
    torch.cuda.empty_cache()
    return {"compiler": triton.__file__, "cold_seconds": elapsed, "compile_seconds": compiling.total()}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever libraries print must not pass for an answer.
    # `transformers` would take the kernels.py of this folder for a package of that name.
    sys.path.remove(os.path.dirname(os.path.realpath(__file__)))
    torch.manual_seed(0)
    with torch.device("cuda"):
        step = STEPS[sys.argv[1]]()
    compiled = torch.compile(step.forward)
    print(json.dumps(cold_start(step, compiled)), file=answers)
    for line in sys.stdin:
        measure = {"check": check, "time": seconds, "kernels": kernels}[line.strip()]
        print(json.dumps(measure(step, compiled)), file=answers)


if __name__ == "__main__":
    main()
