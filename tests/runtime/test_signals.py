"""Signals during a launch on the host: Ctrl-C, the program's own handlers, and stray accesses."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tegula
import tegula.language as tl

COMPILER = os.environ.get("CXX") or shutil.which("clang++") or shutil.which("c++")


@pytest.fixture(params=["cpu", "interpreter", "sim:sm_90"])
def host(request, monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", request.param)


@contextlib.contextmanager
def soon(handler):
    """The timer counts the process's own work, so the signal finds the launch under way."""
    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@tegula.jit(do_not_specialize=["n"])
def long_grid(x, n):
    a = 0.0
    for _ in range(n):
        a = tl.sin(a) + 1.0
    tl.store(x, 1, a < 0)


@tegula.jit(do_not_specialize=["n"])
def endless_loop(x, n):
    """In the last program, which as a rule is not on the calling thread."""
    a = tl.program_id(0) * n
    while a > 0:
        a = a % 1000 + 1
        tl.store(x + tl.arange(0, 1024), a)


@tegula.jit(do_not_specialize=["n"])
def endless_wait(x, n):
    while tl.atomic_add(x, 1) % 2 < 2 * n:
        pass


@tegula.jit(do_not_specialize=["n"])
def long_loop(x, n):
    a = 0.0
    for _ in range(n.to(tl.int64) << 40):
        a = tl.sin(a) + 1.0
    tl.store(x, 1, a < 0)


@pytest.mark.parametrize(
    ("kernel", "programs"), [(long_grid, 2**31 - 1), (long_loop, 1), (endless_loop, 2), (endless_wait, 50)]
)
def test_ctrl_c_stops_a_launch(host, kernel, programs):
    x = np.zeros(1024, np.int32)
    kernel[(2,)](x, 0)
    with pytest.raises(KeyboardInterrupt), soon(signal.default_int_handler):
        kernel[(programs,)](x, 1000)
    x[:] = 0
    endless_wait[(5,)](x, 0)
    assert x[0] == 5


@tegula.jit
def count_when_released(flag, beats, runs):
    i = tl.arange(0, 1024)
    kept = tl.cumsum(i * 0 + tl.load(runs + 1024 * tl.program_id(0)) + 1)
    while tl.atomic_add(flag, 0) == 0:
        tl.atomic_add(beats, 1)
    tl.atomic_add(runs + 1024 * tl.program_id(0) + i, kept)


def test_a_handler_that_returns_loses_no_work_and_may_launch(host):
    flag, beats, runs, inner = np.zeros(1, np.int32), np.zeros(1, np.int32), *np.zeros((2, 4, 1024), np.int32)
    count_when_released[(1,)](flag + 1, beats, inner)
    inner[:] = 6

    def release(*_):
        count_when_released[(4,)](flag + 1, beats, inner)
        flag[0] = 1

    with soon(release):
        count_when_released[(4,)](flag, beats, runs)
    assert (runs == np.arange(1, 1025)).all()
    assert (inner == 6 + 7 * np.arange(1, 1025)).all()


STRAY = """
import ctypes, faulthandler, mmap, os, resource, numpy as np, tegula, tegula.language as tl
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

@tegula.jit(do_not_specialize=["far"])
def wanderer(x, far):
    tl.store(x + far * tl.program_id(0), 1)

x = np.zeros(4, np.int32)
"""


def outcome(tmp_path, text, target="cpu"):
    script = tmp_path / "script.py"
    script.write_text(STRAY + textwrap.dedent(text))
    settings = os.environ | {"TEGULA_TARGET": target}
    return subprocess.run([sys.executable, script], env=settings, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("name", ["cpu", "interpreter"])
def test_a_stray_access_names_its_kernel(tmp_path, name):
    result = outcome(tmp_path, "wanderer[(2,)](x, 2**44)", name)
    assert result.returncode == -signal.SIGSEGV
    assert "kernel wanderer" in result.stderr
    assert "TEGULA_CHECK=1" in result.stderr


def test_an_access_past_the_end_of_a_file_names_its_kernel(tmp_path):
    text = """
        file = os.open(__file__ + ".data", os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 4096)
        mapped = np.frombuffer(mmap.mmap(file, 4096), np.int32)
        os.ftruncate(file, 0)
        wanderer[(1,)](mapped, 0)
    """
    result = outcome(tmp_path, text)
    assert (result.returncode, "kernel wanderer" in result.stderr) == (-signal.SIGBUS, True)


@pytest.mark.parametrize("first", ["", "wanderer[(1,)](x, 2**44)"], ids=["earlier", "later"])
def test_another_handler_still_gets_the_fault(tmp_path, first):
    result = outcome(tmp_path, f"{first}\nfaulthandler.enable()\nwanderer[(2,)](x, 2**44)")
    assert result.returncode == -signal.SIGSEGV
    assert result.stderr.count("kernel wanderer") == result.stderr.count("Fatal Python error") == 1


def test_a_fault_elsewhere_blames_no_kernel(tmp_path):
    result = outcome(tmp_path, "wanderer[(1,)](x, 0)\nctypes.string_at(8)")
    assert (result.returncode, result.stderr) == (-signal.SIGSEGV, "")


MENDER = """
#include <signal.h>
#include <sys/mman.h>
extern "C" void mend_faults() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) { mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE); };
  sigaction(SIGSEGV, &action, nullptr);
}
"""


@pytest.mark.skipif(not COMPILER, reason="needs a C++ compiler")
def test_a_host_that_mends_faults_is_not_disturbed(tmp_path):
    """As a garbage collector does, to learn which pages are written."""
    library = tmp_path / "mender.so"
    subprocess.run([COMPILER, "-xc++", "-shared", "-fPIC", "-", "-o", library], input=MENDER.encode(), check=True)
    text = f"""
        ctypes.CDLL("{library}").mend_faults()
        page = np.frombuffer(mmap.mmap(-1, 4096), np.int32)
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), 4096, mmap.PROT_READ)
        wanderer[(1,)](page, 0)
        print(page[0])
    """
    result = outcome(tmp_path, text)
    assert (result.returncode, result.stdout, result.stderr) == (0, "1\n", "")
