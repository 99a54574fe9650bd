"""The disk cache, under abuse."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from command_testing import IMPORTS, command, emit, needs_command, write

pytestmark = needs_command

SOURCE = """
    from helper import scaled
    OFFSET = 1

    @triton.jit
    def kernel(out, STEPS: tl.constexpr):
        i = tl.arange(0, 128)
        for step in tl.static_range(STEPS):
            tl.store(out + i, scaled(tl.load(out + i)) + OFFSET)
    """
HELPER = "@triton.jit\ndef scaled(x):\n    return x * 3\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE_DIR", str(tmp_path / "new/cache"))
    return tmp_path / "new/cache"


@pytest.fixture
def ptx(tmp_path, cache):
    write(tmp_path / "helper.py", IMPORTS, HELPER)
    path = write(tmp_path / "main.py", IMPORTS, SOURCE)
    return lambda steps=1, **options: emit(path, f"*fp32, {steps}", "asm", "sm_80", **options).stdout


def entries(cache):
    return sorted(cache.glob("*/kernel.tegula"))


def limit_files(size, action):
    def apply():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": apply}


def test_process_that_dies_in_mid_write_leaves_no_entry(cache, ptx):
    # The signal ends it inside `write`, as abruptly as SIGKILL would.
    ptx(status=-signal.SIGXFSZ, **limit_files(100, signal.SIG_DFL))
    assert ([file.stat().st_size for file in cache.glob("*/*")], entries(cache)) == ([100], [])
    assert ptx() == ptx(env={"TEGULA_CACHE_DIR": cache.parent / "other"})
    assert len(entries(cache)) == 1
    command("cache", "clear")
    assert list(cache.glob("*/*")) == []


def test_full_disk_only_costs_time(cache, ptx):
    on_full_disk = ptx(**limit_files(100, signal.SIG_IGN))
    assert list(cache.glob("*/*")) == []
    assert on_full_disk == ptx()


def test_read_only_cache_is_read_and_costs_only_time(cache, ptx):
    assert ptx(env={"TEGULA_CACHE_DIR": "/proc/self/cache"}) == ptx()
    (entry,) = entries(cache)
    inode = entry.stat().st_ino
    for folder in (cache, entry.parent):
        folder.chmod(0o500)
    assert ptx() != ptx(2)
    assert entry.stat().st_ino == inode
    for folder in (cache, entry.parent):
        folder.chmod(0o700)


def test_sixteen_processes_at_once_while_it_is_cleared(cache, ptx):
    expected = {steps: ptx(steps, env={"TEGULA_CACHE_DIR": cache.parent / "other"}) for steps in (1, 2, 3)}

    def work(number):
        for steps in expected:
            assert ptx(steps) == expected[steps]
            if number == 0:
                command("cache", "clear", status=None)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    work(1)
    assert [file.name for file in cache.glob("*/*")] == ["kernel.tegula"] * 3


def test_damaged_or_misplaced_entry_is_replaced(cache, ptx):
    expected = ptx()
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    ptx(2)
    (other,) = set(entries(cache)) - {entry}
    for damaged in (other.read_bytes(), bytes(len(whole)), whole[: len(whole) // 2], whole.replace(b"ld.", b"st.")):
        assert damaged != whole
        entry.write_bytes(damaged)
        assert (ptx(), entry.read_bytes()) == (expected, whole)
    entry.unlink()
    os.mkfifo(entry)
    assert (ptx(), entry.read_bytes()) == (expected, whole)


def test_cache_is_private_and_distrusts_what_others_could_write(cache, ptx):
    ptx(umask=0)
    assert {path.stat().st_mode & 0o777 for path in [cache, *cache.rglob("*")]} == {0o600, 0o700}
    (entry,) = entries(cache)
    entry.chmod(0o666)
    ptx()
    assert entry.stat().st_mode & 0o777 == 0o600
    if os.geteuid() == 0:
        os.chown(entry, 12345, 12345)
        ptx()
        assert entry.stat().st_uid == 0


def test_bound_removes_the_least_recently_used_and_nothing_foreign(cache, ptx):
    foreign = [write(cache / name, "mine") for name in ("notes.txt", "0" * 64 + "/add.cubin", "tree/kernel.tegula")]
    ptx()
    (favourite,) = set(entries(cache)) - set(foreign)
    inode, written = favourite.stat().st_ino, set()
    for steps in range(200, 224):
        ptx(steps, env={"TEGULA_CACHE_MB": 1})
        ptx()
        written |= set(entries(cache))
        assert sum(entry.stat().st_size for entry in entries(cache)) <= 1 << 20
    assert 3 < len(entries(cache)) < len(written)
    assert favourite.stat().st_ino == inode

    assert f"entries  {len(entries(cache)) - 1}\n" in command("cache").stdout
    command("cache", "clear")
    assert sorted(path for path in cache.rglob("*") if path.is_file() and path.name != "tally.tegula") == sorted(
        foreign
    )
    assert "TEGULA_CACHE_MB is '1G'" in command("cache", status=1, env={"TEGULA_CACHE_MB": "1G"}).stderr


def test_never_stale(tmp_path, cache, ptx):
    seen = [ptx()]
    write(tmp_path / "helper.py", IMPORTS, HELPER.replace("3", "5"))
    seen.append(ptx())
    write(tmp_path / "main.py", IMPORTS, SOURCE.replace("OFFSET = 1", "OFFSET = 7"))
    seen += [ptx(), ptx("1, num_warps=2"), ptx("1, enable_fp_fusion=False")]
    assert len(set(seen)) == len(entries(cache)) == 5

    for content in ("one", "other"):
        ptx(env={"TRITON_LIBDEVICE_PATH": write(tmp_path / "libdevice.bc", content)})
    assert len(entries(cache)) == 7
