"""Keeps the workers alive, and within their time and memory."""

import os
import signal
import sys
import time
import traceback
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from outside_tests.ledger import TOO_LARGE, Ledger, Result


def _start(work: Callable[[], None]) -> int:
    sys.stdout.flush()
    if worker := os.fork():
        os.setpgid(worker, worker)
        return worker
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        work()
    except Exception:
        traceback.print_exc()
    finally:
        # A normal exit would remove the ledger, and can hang on a broken CUDA context.
        sys.stderr.flush()
        os._exit(0)


def _stop(worker: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(worker, signal.SIGKILL)


def _usage(worker: int) -> tuple[float, float]:
    """The seconds that it has spent on processors, and the GiB that it holds."""
    fields = Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**30


class _Watch:
    """Holds one worker's cases to the limits."""

    def __init__(self, options: Namespace, worker: int) -> None:
        self._options = options
        self._worker = worker
        self._index = -1
        self._seconds_before = 0.0

    def verdict(self, index: int, since: float) -> tuple[str, str] | None:
        """The outcome of a case that must be stopped, and the reason."""
        seconds, memory = _usage(self._worker)
        if index != self._index:
            self._index, self._seconds_before = index, seconds
        if seconds - self._seconds_before > self._options.most_work:
            return TOO_LARGE, "time"
        if memory > self._options.most_memory:
            return TOO_LARGE, "memory"
        return ("failed", "over the time limit") if time.time() - since > self._options.case_limit else None


def supervise(options: Namespace, ledger: Ledger, work: Callable[[], None]) -> None:
    workers: dict[int, _Watch] = {}

    def add_worker() -> None:
        worker = _start(work)
        workers[worker] = _Watch(options, worker)

    signal.signal(signal.SIGTERM, lambda *_: setattr(options, "deadline", 0))  # The run then stops and reports.
    try:
        for _ in range(options.workers):
            add_worker()
        while workers and time.time() < options.deadline:
            time.sleep(0.2)
            for worker, watch in list(workers.items()):
                ended, status = os.waitpid(worker, os.WNOHANG)
                claim = ledger.latest_claim(worker)
                if claim and not ledger.is_recorded(claim[0]):
                    death = "failed", f"the process ended with status {os.waitstatus_to_exitcode(status)}"
                    if verdict := death if ended else watch.verdict(*claim):
                        _stop(worker)
                        ledger.record(claim[0], Result(ledger.sample()[claim[0]], *verdict))
                if ended:
                    del workers[worker]
                    # One that never reached a case would end the same way again.
                    if claim and ledger.has_unclaimed():
                        add_worker()
    finally:
        for worker in workers:
            _stop(worker)
