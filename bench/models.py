"""Training steps under `torch.compile` on a GPU, with Tegula and with Triton, each in a process with empty caches.

Usage: models.py [--compilers tegula triton] [--together] [--json FILE] [NAME ...]
Ratios are speed-ups: above 1 the compiler named first wins. Exit status 1 if one of its steps differs from eager.
It needs `transformers` and `torchvision`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from compare import RUNNERS

NAMES = ["gpt2", "llama", "resnet50", "flex-64", "flex-128"]
ROUNDS = 4


class Contender:
    """A process that holds one step, compiled by one compiler."""

    def __init__(self, compiler: str, name: str, stack: ExitStack) -> None:
        self.compiler = compiler
        self.figures = {}
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        caches = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TEGULA_CACHE_DIR"), scratch)
        command = [*RUNNERS[compiler], Path(__file__).with_name("model_steps.py"), name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._process = stack.enter_context(subprocess.Popen(command, env=os.environ | caches, **pipes))

    def await_cold_start(self) -> None:
        if not self.figures:
            origin = self._read().get("compiler")
            if origin and ("tegula" in Path(origin).parts[-3:]) != (self.compiler == "tegula"):
                sys.exit(f"asked for {self.compiler}, but `import triton` gave {origin}")

    def ask(self, question: str) -> dict:
        if "failed" in self.figures:
            return {}
        self._process.stdin.write(f"{question}\n".encode())
        return self._read()

    def _read(self) -> dict:
        answer = json.loads(self._process.stdout.readline() or '{"failed": true}')
        self.figures.update(answer)
        return answer


def measure(contenders: list[Contender]) -> dict:
    for contender in contenders:
        contender.ask("check")
    # In turns and with each first as often, so that a card that heats up or is shared slows all alike.
    times = {contender: [] for contender in contenders}
    for turn in range(ROUNDS):
        for contender in reversed(contenders) if turn % 2 else contenders:
            times[contender].append(contender.ask("time").get("seconds", 0))
    for contender, rounds in times.items():
        contender.ask("kernels")
        contender.figures |= {"seconds": statistics.median(rounds), "rounds": rounds}
    return {contender.compiler: contender.figures for contender in contenders}


def report(name: str, results: dict) -> None:
    rows = []
    for compiler, figures in results.items():
        if "failed" in figures:
            print(f"{name:10}{compiler:8}FAILED", flush=True)
            continue
        in_kernels = sum(figures["kernels"].values())
        rows.append([figures["seconds"] * 1e3, in_kernels * 1e3, figures["cold_seconds"], figures["compile_seconds"]])
        verdict = f"{'ok' if figures['matches'] else 'WRONG'}: {figures['error']:.1e}, {figures['eager_error']:.1e}"
        print(f"{name:10}{compiler:8}{''.join(f'{value:14.2f}' for value in rows[-1])}   {verdict}", flush=True)
    if len(rows) == 2:
        ratios = [theirs / ours if ours else float("nan") for ours, theirs in zip(*rows, strict=True)]
        print(f"{name:10}{'ratio':8}{''.join(f'{ratio:14.2f}' for ratio in ratios)}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--compilers", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--together", action="store_true", help="overlap the cold starts, which blurs their times")
    parser.add_argument("--json", type=Path, help="also gets each kernel's time")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no step is named {min(unknown)}; there are {', '.join(NAMES)}")

    titles = "".join(f"{title:>14}" for title in ("step ms", "kernels ms", "cold start s", "compiling s"))
    print(f"{'':18}{titles}   worst error, and eager's")
    results = {}
    for batch in [args.names] if args.together else [[name] for name in args.names]:
        with ExitStack() as stack:
            started = {name: [] for name in batch}
            for name in batch:
                for compiler in args.compilers:
                    started[name].append(Contender(compiler, name, stack))
                    if not args.together:
                        started[name][-1].await_cold_start()
            for contender in (contender for group in started.values() for contender in group):
                contender.await_cold_start()
            for name, contenders in started.items():
                results[name] = measure(contenders)
                report(name, results[name])
                if args.json:
                    args.json.write_text(json.dumps(results, indent=1))
    return int(not all(figures[args.compilers[0]].get("matches") for figures in results.values()))


if __name__ == "__main__":
    sys.exit(main())
