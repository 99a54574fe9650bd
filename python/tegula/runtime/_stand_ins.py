"""What may be passed to a kernel in an array's place."""

from collections.abc import Iterable
from typing import Any

from tegula._devices.places import NOWHERE
from tegula.errors import ArgumentError
from tegula.runtime import _arguments


class MockTensor:
    """Stands for an aligned array in `warmup`."""

    def __init__(self, dtype: object, shape: Iterable[int] | None = None) -> None:
        self.dtype = dtype
        self.shape = list(shape or [1])
        self.__tegula_array__ = _arguments.Description(0, _arguments.element_of(dtype), NOWHERE)

    @staticmethod
    def wrap_dtype(value: object) -> object:
        library = type(value).__module__.partition(".")[0]
        is_dtype = library in ("torch", "numpy") and type(value).__name__.lower().endswith("dtype")
        return MockTensor(value) if is_dtype else value

    @staticmethod
    def data_ptr() -> int:
        return 0

    def stride(self) -> tuple[int, ...]:
        strides = [1]
        for extent in reversed(self.shape[1:]):
            strides.insert(0, strides[0] * extent)
        return tuple(strides)


class TensorWrapper:
    """An array whose bytes a kernel takes as another element type. Other attributes are the array's."""

    def __init__(self, base: Any, dtype: object) -> None:
        self.base = base
        self.dtype = dtype

    @property
    def __tegula_array__(self) -> _arguments.Description | None:
        array = _arguments.describe_array(self.base)
        return array._replace(element=_arguments.element_of(self.dtype)) if array else None

    def __getattr__(self, name: str) -> Any:
        if name == "base" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.base, name)

    def __str__(self) -> str:
        return f"TensorWrapper[{self.dtype}]({self.base})"

    def copy_(self, other: "TensorWrapper") -> None:
        self.base.copy_(other.base)

    def clone(self) -> "TensorWrapper":
        return TensorWrapper(self.base.clone(), self.dtype)

    def cpu(self) -> "TensorWrapper":
        return TensorWrapper(self.base.cpu(), self.dtype)

    def to(self, device: object) -> "TensorWrapper":
        return TensorWrapper(self.base.to(device), self.dtype)

    def new_empty(self, sizes: object) -> "TensorWrapper":
        return TensorWrapper(self.base.new_empty(sizes), self.dtype)


def reinterpret(tensor: Any, dtype: object) -> Any:
    """The same memory with another element type, for passing to a kernel."""
    base = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    if _arguments.describe_array(base) is None:
        raise ArgumentError(f"cannot reinterpret a {type(tensor).__name__}")
    return base if base is not tensor and base.dtype is dtype else TensorWrapper(base, dtype)
