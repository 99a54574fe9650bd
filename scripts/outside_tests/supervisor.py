"""Keeps the workers alive and within their time, and reports what they finished."""

import argparse
import importlib
import importlib.util
import json
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from outside_tests.ledger import Ledger, Result
from outside_tests.worker import work


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs a sample of an outside pytest suite. Words after -- go to pytest, which runs in the folder."
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--under", choices=["tegula", "triton"], default="tegula")
    add("--sample", type=int, default=0, help="how many cases, at least one of each test function (default: all)")
    add("--seed", type=int, default=0)
    add("--workers", type=int, default=os.cpu_count())
    add("--case-limit", type=float, default=120, help="seconds after which a case fails")
    add("--limit", type=float, default=float("inf"), help="seconds after which the run stops and reports")
    add("--supply", action="append", default=[], metavar="MODULE=FILE", help="a test helper that Triton ships")
    add("--allow", nargs="+", default=[], metavar="TEST", help="tests that demand an error for what Tegula allows")
    add("--allow-assert", nargs="+", default=[], metavar="CONDITION", help="the same demand, made by a plain assert")
    add("--no-gpu", action="store_true", help="keep on the host the tensors that tests put on a GPU")
    add("--pose-as", metavar="CARD", help="with --no-gpu: the card that tests should see, such as 90 or gfx942")
    add("--failures-of", type=lambda text: Path(text).resolve(), metavar="JSON", help="only what failed in that run")
    add("--json", type=lambda text: Path(text).resolve(), help="where to write every case's result")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    options.pytest_arguments = words[split + 1 :]
    return options


def _start(options: argparse.Namespace, ledger: Ledger) -> int:
    if worker := os.fork():
        os.setpgid(worker, worker)
        return worker
    try:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        work(options, ledger)
    except Exception:
        traceback.print_exc()
    finally:
        # A normal exit would remove the ledger, and can hang on a broken CUDA context.
        sys.stderr.flush()
        os._exit(0)


def _stop(worker: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(worker, signal.SIGKILL)


def _supervise(options: argparse.Namespace, ledger: Ledger, deadline: float) -> None:
    workers = {_start(options, ledger) for _ in range(options.workers)}
    try:
        while workers and time.time() < deadline:
            time.sleep(0.2)
            for worker in list(workers):
                ended, status = os.waitpid(worker, os.WNOHANG)
                claim = ledger.latest_claim(worker)
                if claim and not ledger.is_recorded(claim[0]):
                    index, since = claim
                    if ended or time.time() - since > options.case_limit:
                        code = os.waitstatus_to_exitcode(status)
                        reason = f"the process ended with status {code}" if ended else "over the time limit"
                        _stop(worker)
                        ledger.record(index, Result(ledger.sample()[index], "failed", reason))
                if ended:
                    workers.remove(worker)
                    # One that never reached a case would end the same way again.
                    if claim and ledger.has_unclaimed():
                        workers.add(_start(options, ledger))
    finally:
        for worker in workers:
            _stop(worker)


def _report(results: list[Result]) -> None:
    counts = Counter(result.outcome for result in results)
    functions = {result.case.partition("[")[0] for result in results}
    reached = {result.case.partition("[")[0] for result in results if result.outcome != "unfinished"}
    tally = ", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "waived", "skipped", "unfinished"))
    print(f"{tally}; {len(reached)} of {len(functions)} test functions")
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
    deadline = time.time() + options.limit
    os.chdir(options.folder)
    # Workers are forked, and so share this slow import.
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        ledger = Ledger(Path(folder))
        _supervise(options, ledger, deadline)
        results = ledger.results()
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    _report(results)
    return int(not results or any(result.outcome in ("failed", "unfinished") for result in results))
