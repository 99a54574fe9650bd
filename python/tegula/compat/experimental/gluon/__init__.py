"""`triton.experimental.gluon`. Libraries define Gluon kernels beside their others, so defining one works."""

from typing import Any, NoReturn

from tegula.errors import UnsupportedError
from tegula.language.core import aggregate, must_use_result
from tegula.runtime.jit import JITFunction, constexpr_function

from . import language

__all__ = ["GluonJITFunction", "aggregate", "constexpr_function", "jit", "language", "must_use_result"]


class GluonJITFunction(JITFunction[Any]):
    def run(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UnsupportedError(
            f"{self.module}.{self.__qualname__} is a Gluon kernel, and Tegula does not compile Gluon. Have its library "
            "choose an ordinary kernel, or run this program under Triton"
        )


def jit(fn: Any = None, **settings: Any) -> Any:
    return GluonJITFunction(fn, **settings) if fn is not None else lambda fn: GluonJITFunction(fn, **settings)


def __getattr__(name: str) -> NoReturn:
    raise language._absence_of(name)
