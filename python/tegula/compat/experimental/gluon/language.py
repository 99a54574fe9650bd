"""`triton.experimental.gluon.language`, as far as a module that defines kernels uses it while it is imported.

What Gluon shares with Triton's language is that language's. Every other name is inert, and takes any arguments; so a
library that looks for a certain parameter in a signature finds none, and does without Gluon.
"""

import sys
from types import ModuleType
from typing import Any

from tegula import language

# Libraries try to import Hopper's operations, and do without Gluon if that fails.
_ABSENT = "hopper"
_SUBMODULES = """amd amd.cdna3 amd.cdna4 amd.gfx1250 amd.rdna3 amd.rdna4 extra extra.libdevice
    nvidia nvidia.ampere nvidia.blackwell"""

__path__: list[str] = []


class _Inert(ModuleType):
    """A submodule, a layout, an operation, or what calling one gives."""

    def __getattr__(self, name: str) -> "_Inert":
        return _inert_in(self.__name__, name)

    def __call__(self, *args: object, **kwargs: object) -> "_Inert":
        return self

    def __repr__(self) -> str:
        return f"<Gluon's {self.__name__.removeprefix(__name__ + '.')}>"


def _absence_of(name: str) -> AttributeError:
    return AttributeError(f"Tegula does not compile Gluon, and has no '{name}' in it")


def _inert_in(owner: str, name: str) -> _Inert:
    if name.startswith("__") or name == _ABSENT:
        raise _absence_of(name)
    return _Inert(f"{owner}.{name}")


def __getattr__(name: str) -> Any:
    is_shared = hasattr(language, name) and not name.startswith("_")
    return getattr(language, name) if is_shared else _inert_in(__name__, name)


def _add_submodules() -> None:
    for path in _SUBMODULES.split():
        owner, _, name = f"{__name__}.{path}".rpartition(".")
        module = _inert_in(owner, name)
        module.__path__ = []
        sys.modules[module.__name__] = module
        setattr(sys.modules[owner], name, module)


_add_submodules()
