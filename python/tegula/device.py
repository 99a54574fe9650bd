"""Just enough of an array to run kernels on a GPU without PyTorch. It needs NumPy."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

from tegula import _native
from tegula._devices.places import ON_HOST, current_place
from tegula.errors import ArgumentError
from tegula.runtime import _arguments

__all__ = ["DeviceArray", "current", "name", "synchronize"]


def current() -> str:
    """Where arrays go by default: "cuda:N" if there is a GPU, unless TEGULA_TARGET is one of the host's; else "cpu".

    AMD's GPUs go by "cuda" too, as they do in PyTorch.
    """
    return _name_of(current_place())


def name(device: str | None = None) -> str:
    """The product's name, such as "NVIDIA H100 80GB HBM3"."""
    return _native.device_at(_place_of(device)).properties.name


def synchronize(device: str | None = None) -> None:
    """Waits for the device's kernels, and raises if one failed."""
    _native.device_at(_place_of(device)).synchronize()


def _name_of(place: int) -> str:
    return "cpu" if place == ON_HOST else f"cuda:{place}"


def _place_of(device: str | None) -> int:
    if device is None:
        return current_place()
    match device.split(":"):
        case ["cpu"]:
            return ON_HOST
        case ["cuda"]:
            return _native.current_gpu()
        case ["cuda", ordinal] if ordinal.isdecimal():
            return int(ordinal)
    raise ArgumentError(f"a device is 'cpu', 'cuda' or 'cuda:N', not {device!r}")


class DeviceArray:
    """A dense row-major array that owns its memory. It starts uninitialised, and works on the default stream."""

    def __init__(self, shape: int | Sequence[int], dtype: Any, device: str | None = None) -> None:
        import numpy

        self.shape = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        if any(extent < 0 for extent in self.shape):
            raise ArgumentError(f"an array cannot have shape {self.shape}")
        self.dtype = numpy.dtype(dtype)
        element = _arguments.element_of(self.dtype)
        place = _place_of(device)
        self.device = _name_of(place)
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        self._device = _native.device_at(place)
        address = self._device.allocate(self.nbytes)
        weakref.finalize(self, self._device.release, address).atexit = False
        self.__tegula_array__ = _arguments.Description(address, element, place, (address, address + self.nbytes), 0)

    @staticmethod
    def from_numpy(values: Any, device: str | None = None) -> "DeviceArray":
        array = DeviceArray(values.shape, values.dtype, device)
        array.copy_(values)
        return array

    def numpy(self) -> Any:
        """A copy on the host, after all work on the device has ended."""
        import numpy

        values = numpy.empty(self.shape, self.dtype)
        self._transfer(values.ctypes.data, self.data_ptr())
        return values

    def copy_(self, values: Any) -> None:
        """Overwrites the array with a host array of its shape."""
        import numpy

        dense = numpy.asarray(values, self.dtype, order="C")
        if dense.shape != self.shape:
            raise ArgumentError(f"cannot copy an array of shape {dense.shape} into one of shape {self.shape}")
        self._transfer(self.data_ptr(), dense.ctypes.data)

    def zero_(self) -> None:
        self._device.zero(self.data_ptr(), self.nbytes, 0)

    def data_ptr(self) -> int:
        return self.__tegula_array__.address

    def stride(self) -> tuple[int, ...]:
        """In elements."""
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the fields would outlive the memory that they name.
        return DeviceArray.from_numpy, (self.numpy(), self.device)

    def __repr__(self) -> str:
        return f"DeviceArray({self.shape}, {self.dtype}, {self.device!r})"

    def _transfer(self, to: int, source: int) -> None:
        self._device.synchronize()
        self._device.copy(to, source, self.nbytes, 0)
        self._device.synchronize()
