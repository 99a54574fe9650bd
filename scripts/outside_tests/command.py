"""The runner's command line, and its report."""

import argparse
import importlib
import importlib.util
import json
import math
import os
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path

from outside_tests.ledger import Ledger, Result
from outside_tests.supervisor import supervise
from outside_tests.worker import work

_USUAL_OUTCOMES = ("passed", "failed", "waived", "skipped", "unfinished")


def _absolute(path: str) -> Path:
    return Path(path).resolve()


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs a sample of an outside pytest suite. Words after -- go to pytest, which runs in the folder."
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--under", choices=["tegula", "triton"], default="tegula")
    add("--sample", type=int, default=0, help="how many cases, at least one of each test function (default: all)")
    add("--launching", type=int, default=0, metavar="N", help="draw until N cases have launched kernels and ended")
    add("--at-once", type=int, default=1, metavar="N", help="cases to draw from a function before the next")
    add("--seed", type=int, default=0)
    add("--workers", type=int, default=os.cpu_count())
    add("--case-limit", type=float, default=120, help="seconds after which a case fails")
    add("--most-work", type=float, default=math.inf, help="processor seconds past which a case is too large")
    add("--most-memory", type=float, default=math.inf, help="GiB past which a case is too large")
    add("--limit", type=float, default=math.inf, help="seconds after which the run stops and reports")
    add("--supply", action="append", default=[], metavar="MODULE=FILE", help="a test helper that Triton ships")
    add("--allow", nargs="+", default=[], metavar="TEST", help="tests that demand an error for what Tegula allows")
    add("--allow-assert", nargs="+", default=[], metavar="CONDITION", help="the same demand, made by a plain assert")
    add("--no-gpu", action="store_true", help="keep on the host the tensors that tests put on a GPU")
    add("--pose-as", metavar="CARD", help="with --no-gpu: the card that tests should see, such as 90 or gfx942")
    add("--host-card", type=int, metavar="CAPABILITY", help="PyTorch reports such a card, and works on the host")
    add("--resume", type=_absolute, metavar="JSON", help="keep that run's results, but for its failures")
    add("--failures-of", type=_absolute, metavar="JSON", help="only what failed in that run")
    add("--json", type=_absolute, help="where to write every case's result")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    options.pytest_arguments = words[split + 1 :]
    return options


def _report(results: list[Result]) -> None:
    counts = Counter(result.outcome for result in results)
    functions = {result.case.partition("[")[0] for result in results}
    reached = {result.case.partition("[")[0] for result in results if result.outcome != "unfinished"}
    tally = ", ".join(f"{counts[name]} {name}" for name in _USUAL_OUTCOMES)
    print(f"{tally}; {len(reached)} of {len(functions)} test functions")
    if apart := sorted(counts.keys() - _USUAL_OUTCOMES):
        print("counted apart:", ", ".join(f"{name}: {counts[name]}" for name in apart))
    if kernels := {name for result in results if result.outcome == "passed" for name in result.kernels}:
        early = sum(result.outcome == "failed" and not result.kernels for result in results)
        print(f"the cases that passed launched {len(kernels)} kernels; {early} failed before any launch")
    groups: dict[str, list[Result]] = {}
    for result in results:
        if result.outcome == "failed":
            groups.setdefault(re.sub(r"\d+", "N", result.reason)[:120], []).append(result)
    for group in sorted(groups.values(), key=len, reverse=True):
        names = Counter(result.case.partition("[")[0].rpartition("::")[2] for result in group)
        where = " ".join(f"{name}:{count}" for name, count in names.most_common(4))
        print(f"{len(group):4} {group[0].reason[:160]}\n     {where}")


def main() -> int:
    options = _parse()
    options.deadline = time.time() + options.limit
    os.chdir(options.folder)
    # Workers are forked, and so share this slow import.
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, redirect_stdout(sys.stderr):
        ledger = Ledger(Path(folder), options.launching)
        if options.host_card:
            # With no CUDA context to lose, workers can share the collection too, which may take minutes.
            work(options, ledger, lambda run_cases: supervise(options, ledger, run_cases))
        else:
            supervise(options, ledger, lambda: work(options, ledger, lambda run_cases: run_cases()))
        results = ledger.results()
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    _report(results)
    return int(not results or any(result.outcome in ("failed", "unfinished") for result in results))
