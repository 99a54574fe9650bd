"""Memory that Tegula itself takes on a device."""

import weakref

from tegula import _native
from tegula.errors import DeviceError
from tegula.runtime._arguments import ON_HOST, torch_with_cuda


class Buffer:
    """Bytes that are freed with this object."""

    def __init__(self, place: int, nbytes: int) -> None:
        self.device = _native.device_at(place)
        self.address = self.device.allocate(nbytes)
        weakref.finalize(self, self.device.release, self.address).atexit = False


class Scratch:
    """Bytes for a short while. They come from PyTorch if it is using the GPU, since its cache may hold all the rest."""

    def __init__(self, place: int, nbytes: int) -> None:
        self.nbytes = nbytes
        self._owner: object
        torch = torch_with_cuda() if place != ON_HOST else None
        if torch is None:
            self._owner = buffer = Buffer(place, nbytes)
            self.address = buffer.address
            return
        try:
            self._owner = tensor = torch.empty(nbytes, dtype=torch.uint8, device=f"cuda:{place}")
        except torch.cuda.OutOfMemoryError as error:
            raise DeviceError(f"cannot allocate {nbytes} bytes on GPU {place}") from error
        self.address = tensor.data_ptr()
