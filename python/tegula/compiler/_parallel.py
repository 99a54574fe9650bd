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
        self._futures: dict[object, Any] = {}
        self._receivers: dict[object, Callable[[Any], object]] = {}

    def __enter__(self) -> "AsyncCompileMode":
        self._token = async_mode.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        async_mode.reset(self._token)
        try:
            for key, future in self._futures.items() if error is None else ():
                if (failure := future.exception()) and not self.ignore_errors:
                    raise failure
                if not failure and key in self._receivers:
                    self._receivers[key](future.result())
        finally:
            self._receivers.clear()
            # After an error or an interrupt, what is left compiles on demand.
            while self._futures:
                self._futures.popitem()[1].cancel()

    def submit(self, key: object, job: Callable[[], Any], receiver: Callable[[Any], object]) -> Any:
        """Adds the caller's own job, once for a key, and returns its future. The block's end hands on its result."""
        self._start(key, job)
        self._receivers.setdefault(key, receiver)
        return self._futures[key]

    def _start(self, key: object, job: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
        """Returns a function that waits for the result. Jobs with one key run once."""
        if key not in self._futures:
            self._futures[key] = self.executor.submit(job)
        future, process = self._futures[key], os.getpid()
        # A fork leaves the executor's threads behind.
        return lambda: job() if os.getpid() != process or future.cancelled() else future.result()


async_mode: ContextVar[AsyncCompileMode | None] = ContextVar("async_compile_mode", default=None)
