"""Back ends that run on other threads."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


class AsyncCompileMode:
    """Inside the block, back ends run on the executor's threads, and the block's end waits for them.

    A kernel waits for its own back end when it is first used, and raises that one's error.
    """

    def __init__(self, executor: Any, *, ignore_errors: bool = False) -> None:
        """Unless `ignore_errors`, the block's end raises a back end's error too."""
        self.executor = executor
        self.ignore_errors = ignore_errors
        self._futures: dict[str, Any] = {}

    def __enter__(self) -> "AsyncCompileMode":
        self._token = async_mode.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        async_mode.reset(self._token)
        try:
            for future in self._futures.values() if error is None else ():
                if (failure := future.exception()) and not self.ignore_errors:
                    raise failure
        finally:
            # After an error or an interrupt, what is left compiles on demand.
            while self._futures:
                self._futures.popitem()[1].cancel()

    def _start(self, key: str, job: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
        """Returns a function that waits for the result. Jobs with one key run once."""
        if key not in self._futures:
            self._futures[key] = self.executor.submit(job)
        future, process = self._futures[key], os.getpid()
        # A fork leaves the executor's threads behind.
        return lambda: job() if os.getpid() != process or future.cancelled() else future.result()


async_mode: ContextVar[AsyncCompileMode | None] = ContextVar("async_compile_mode", default=None)
