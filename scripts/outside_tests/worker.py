"""One process that collects the suite, draws the same sample as every other, and runs the cases that it can claim."""

import ast
import builtins
import gc
import importlib
import importlib.util
import json
import random
import sys
import time
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from outside_tests import disguise, obstacles, waivers
from outside_tests.ledger import NOT_DRAWN, Ledger, Result

# Is given what runs the cases, once they are collected, and calls it here or in forks.
Dispatch = Callable[[Callable[[], None]], None]


def _function_of(case: str) -> str:
    return case.partition("[")[0]


def draw(cases: list[str], size: int, seed: int, at_once: int) -> list[str]:
    """Takes `at_once` cases from each test function in turn, so that a run which is cut short covers them evenly."""
    generator = random.Random(seed)
    functions: dict[str, list[str]] = {}
    for case in sorted(cases):
        functions.setdefault(_function_of(case), []).append(case)
    groups = [generator.sample(group, len(group)) for group in functions.values()]
    generator.shuffle(groups)
    turns = range(0, max(map(len, groups), default=0), at_once)
    order = [case for start in turns for group in groups for case in group[start : start + at_once]]
    return order[: max(size, len(groups))] if size else order


def _read(run: Path | None) -> list[Result]:
    return [Result(**row) for row in json.loads(run.read_text())] if run else []


def _first_error_line(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = crash.message.splitlines() if crash else report.longreprtext.splitlines()[::-1]
    lines = [line.strip() for line in lines if line.strip()] or ["no message"]
    return " ".join(lines[:2]) if lines[0].endswith(":") else str(lines[0])


def _gpu_fault() -> str:
    """A fault sticks to the CUDA context, and would fail every later test of this process."""
    torch = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return ""


@contextmanager
def _knobs_restored() -> Iterator[None]:
    """A test that fails halfway must not leave its hooks and settings to the next."""
    with ExitStack() as stack:
        for group in vars(importlib.import_module("triton.knobs")).values():
            if hasattr(group, "scope") and not isinstance(group, type):
                stack.enter_context(group.scope())
        yield


class _Plugin:
    def __init__(self, options: Namespace, ledger: Ledger, guard: waivers.Guard, dispatch: Dispatch) -> None:
        self._options = options
        self._dispatch = dispatch
        self._ledger = ledger
        self._guard = guard
        self._result = Result("")
        self._failures = [result.case for result in _read(options.failures_of) if result.outcome == "failed"]
        self._settled = {old.case: old for old in _read(options.resume) if old.outcome not in ("failed", "unfinished")}

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        files = (case.partition("::")[0] for case in self._failures)
        is_unwanted = self._failures and collection_path.is_file() and not any(map(collection_path.match, files))
        return True if is_unwanted else None

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._result = Result(report.nodeid)
            self.pytest_runtest_logreport(report)
            self._ledger.record(f"module-{zlib.crc32(report.nodeid.encode())}", self._result)

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self._result
        if result.detail:
            return
        if report.failed:
            result.outcome, result.reason = "failed", _first_error_line(report)
            result.detail = report.longreprtext[-4000:]
            if self._options.host_card:
                errors = "\n".join(line for line in report.longreprtext.splitlines() if line.startswith("E "))
                result.outcome = obstacles.named_by(errors) or "failed"
        elif report.skipped:
            result.outcome = "skipped"
            result.reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else "expected to fail"

    def pytest_runtestloop(self, session: Any) -> bool:
        items = {item.nodeid: item for item in session.items}
        cases = list(items)
        if self._options.failures_of:
            cases = [case for case in self._failures if case in items]
        sample = draw(cases, self._options.sample, self._options.seed, self._options.at_once)
        self._ledger.announce(sample)
        # Some suites collect garbage after each test, which would walk all the cases and modules.
        gc.freeze()
        gc.unfreeze = lambda: None
        self._dispatch(lambda: self._run_unclaimed([items[case] for case in sample]))
        return True

    def _run_unclaimed(self, items: list[Any]) -> None:
        for index, item in enumerate(items):
            if not self._ledger.claim(index):
                continue
            follows = index and _function_of(items[index - 1].nodeid) == _function_of(item.nodeid)
            if follows and self._ledger.missed_quota(index - 1):
                self._ledger.record(index, Result(item.nodeid, NOT_DRAWN))
            elif not self._run(index, item) or self._ledger.has_enough():
                break

    @contextmanager
    def _launches_noted(self, index: int) -> Iterator[None]:
        names: list[str] = []

        def note(metadata: Any) -> None:
            if (name := metadata.get()["name"]) not in names:
                names.append(name)
                self._ledger.note_launches(index, names)

        with ExitStack() as stack:
            if self._options.launching:
                hooks = importlib.import_module("triton.knobs").runtime.launch_enter_hook
                hooks.add(note)
                stack.callback(hooks.remove, note)
            yield

    def _run(self, index: int, item: Any) -> bool:
        """Whether this process is fit for another case."""
        if item.nodeid in self._settled:
            self._ledger.record(index, self._settled[item.nodeid])
            return True
        result = self._result = Result(item.nodeid)
        self._guard.waived = result.waivers
        self._guard.error_is_optional = item.name.partition("[")[0] in self._options.allow
        start = time.monotonic()
        with _knobs_restored(), self._launches_noted(index):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        # The traceback that pytest keeps for a debugger holds the test's tensors.
        for name in ("last_exc", "last_value", "last_traceback"):
            vars(sys).pop(name, None)
        fault = _gpu_fault()
        if fault and result.outcome != "failed":
            result.outcome, result.reason = "failed", fault
        if result.waivers and result.outcome == "passed":
            result.outcome = "waived"
        result.seconds = round(time.monotonic() - start, 2)
        self._ledger.record(index, result)
        return not fault


def _supply(name: str, path: str) -> None:
    """Loads a helper module that Triton ships for its own tests."""
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python module")
    knobs = importlib.import_module("triton.knobs")
    if not hasattr(knobs.nvidia, "ptxas"):
        # The helpers decide on import, by the version of Triton's bundled assembler, whether to test descriptors.
        knobs.nvidia.ptxas = SimpleNamespace(version="12.8")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if hasattr(module, "_fresh_knobs_impl"):
        # It takes Triton's settings apart by their private layout. Here they are restored after every test.
        vars(module)["_fresh_knobs_impl"] = lambda skipped_attr=None: (lambda: knobs, lambda: None)


def _guard_test_modules(guard: waivers.Guard, demands: list[str]) -> None:
    """Joins pytest's rewriting of asserts, and keeps the outcome out of its bytecode cache."""
    rewrite = vars(importlib.import_module("_pytest.assertion.rewrite"))
    rewrite_asserts = rewrite["rewrite_asserts"]

    def guard_and_rewrite(module: ast.Module, source: bytes, *rest: object) -> None:
        if any(word.encode() in source for word in (".asm", "raises", *demands)):
            waivers.add_guards(module, demands)
        rewrite_asserts(module, source, *rest)

    rewrite.update(rewrite_asserts=guard_and_rewrite, _read_pyc=lambda *_: None, _write_pyc=lambda *_: False)
    vars(builtins)[waivers.GUARD] = guard


def work(options: Namespace, ledger: Ledger, dispatch: Dispatch) -> None:
    guard = waivers.Guard()
    if options.under == "tegula":
        importlib.import_module("tegula").install()
        if options.no_gpu:
            disguise.keep_tensors_on_host()
        if card := options.pose_as or options.host_card:
            disguise.pose_as_card(str(card))
        for supply in options.supply:
            _supply(*supply.split("=", 1))
        _guard_test_modules(guard, options.allow_assert)
    if options.host_card:
        importlib.import_module("outside_tests.host_card").install(options.host_card)
    quiet = ["-qq", "--tb=short", "--no-summary", "-Wignore", "-pno:cacheprovider", "-olog_cli=false"]
    arguments = [*quiet, "--rootdir=.", "--continue-on-collection-errors", *options.pytest_arguments]
    importlib.import_module("pytest").main(arguments, plugins=[_Plugin(options, ledger, guard, dispatch)])
