"""`triton.runtime.cache`: files that libraries keep beside the compiled kernels."""

import os

from tegula import _native, knobs

__all__ = ["CacheManager", "FileCacheManager", "get_cache_manager", "knobs", "triton_key"]


def triton_key() -> str:
    """Differs between any two builds of Tegula, and from every Triton's."""
    return f"tegula-{_native.build_id()}"


class FileCacheManager:
    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key
        self.cache_dir = os.path.join(knobs.cache.dir, key)
        self.lock_path = os.path.join(self.cache_dir, "lock")
        os.makedirs(self.cache_dir, mode=0o700, exist_ok=True)

    def _make_path(self, filename: str) -> str:
        return os.path.join(self.cache_dir, filename)

    def has_file(self, filename: str) -> bool:
        return os.path.exists(self._make_path(filename))

    def get_file(self, filename: str) -> str | None:
        return self._make_path(filename) if self.has_file(filename) else None

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        path = self._make_path(filename)
        if not _native.write_file(path, data if isinstance(data, bytes) else str(data).encode()):
            raise OSError(f"cannot write {path}")
        return path


CacheManager = FileCacheManager


def get_cache_manager(key: str) -> FileCacheManager:
    manager: FileCacheManager = (knobs.cache.manager_class or FileCacheManager)(key)
    return manager
