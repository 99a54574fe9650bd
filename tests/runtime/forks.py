"""Forks and exits at awkward moments. test_processes.py runs each function of this file in a process of its own."""

import ctypes
import itertools
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import Executor, Future
from contextlib import contextmanager

import numpy as np

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

serial = itertools.count(1)


def in_child(work):
    """Raises unless `work` succeeds in a forked process."""
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status == 0, "the child hangs" if status == -signal.SIGALRM else f"the child ended with {status}"


@contextmanager
def meanwhile(work, threads=2):
    """Other threads repeat `work` throughout."""
    done, failures = threading.Event(), []

    def repeat():
        try:
            while not done.is_set():
                work()
        except BaseException as failure:
            failures.append(failure)

    others = [threading.Thread(target=repeat, daemon=True) for _ in range(threads)]
    for thread in others:
        thread.start()
    yield
    done.set()
    for thread in others:
        thread.join()
    assert failures == []


@tegula.jit
def fill(out, VALUE: tl.constexpr):
    tl.store(out + tl.program_id(0) * 1024 + tl.arange(0, 1024), VALUE)


def check_fill(value):
    """Large enough to be spread over threads."""
    out = np.zeros(256 * 1024, np.int32)
    fill[(256,)](out, value)
    assert (out == value).all()


def while_others_compile():
    with meanwhile(lambda: check_fill(next(serial))):
        for _ in range(8):
            time.sleep(0.003)
            in_child(lambda: check_fill(-next(serial)))


def first_launch_imports_nothing():
    """A child would find the lock of a module that another thread was importing held for ever."""
    loaded = set(sys.modules)
    check_fill(1)
    configs = [tegula.Config({"VALUE": value}) for value in (1, 2)]
    tegula.autotune(configs, key=[], cache_results=True)(fill)[(1,)](np.zeros(1024, np.int32))
    assert set(sys.modules) == loaded, set(sys.modules) - loaded


def while_others_launch():
    check_fill(1)
    with meanwhile(lambda: check_fill(1)):
        for _ in range(20):
            in_child(lambda: check_fill(1))


def while_others_launch_on_gnu_openmp():
    """Its threads are gone in the child, where it would wait for them for ever."""
    openmp = ctypes.CDLL("libgomp.so.1")
    openmp.omp_set_num_threads(3)
    check_fill(1)
    assert len(os.listdir("/proc/self/task")) >= 3
    while_others_launch()
    in_child(lambda: in_child(lambda: check_fill(2)))


@tegula.jit
def apply(x, FUNCTION: tl.constexpr):
    tl.store(x, FUNCTION(tl.load(x)))


def while_another_converts_libdevice():
    """That is done once for each function, under a lock."""

    def compile_with(name):
        source = tegula.compiler.ASTSource(apply, {"x": "*fp64"}, {"FUNCTION": getattr(libdevice, name)})
        assert ".entry apply" in tegula.compile(source, target="sm_90").asm["ptx"]

    names = itertools.cycle(["j0", "j1", "y0", "y1", "lgamma", "tgamma", "erfinv", "erfcinv"])
    compile_with("cbrt")
    with meanwhile(lambda: compile_with(next(names)), threads=1):
        for _ in range(4):
            time.sleep(0.005)
            in_child(lambda: compile_with("sinh"))


def while_a_compilation_is_queued():
    class Busy(Executor):
        def submit(self, work):
            return future

    future = Future()
    with tegula.AsyncCompileMode(Busy(), ignore_errors=True):
        fill.warmup(np.zeros(256 * 1024, np.int32), 1)
        in_child(lambda: check_fill(1))
        future.set_result(None)


@tegula.jit
def await_release(flags):
    tl.atomic_xchg(flags, 1)
    while tl.atomic_add(flags + 1, 0) == 0:
        pass


def during_a_checked_launch():
    """Checked launches of one kernel take turns, and the child must not wait for the parent's."""
    tegula.knobs.compilation.check = True
    flags = np.zeros(2, np.int32)
    with meanwhile(lambda: await_release[(1,)](flags), threads=1):
        while not flags[0]:
            time.sleep(0.001)
        in_child(lambda: await_release[(1,)](np.ones(2, np.int32)))
        flags[1] = 1


def exit_while_daemons_work():
    def repeat(work):
        while True:
            work()

    for work in (lambda: check_fill(1), lambda: check_fill(next(serial))):
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    while next(serial) < 20:
        time.sleep(0.02)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
