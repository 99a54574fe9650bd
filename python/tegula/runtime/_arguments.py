"""The slow half of reading a launch's arguments. The native module calls it for whatever it cannot read itself."""

import enum
import math
import numbers
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tegula import _native
from tegula._devices.places import NOWHERE, ON_HOST, torch_with_cuda
from tegula._devices.places import current_place as current_place  # The native module looks for these two here.
from tegula._devices.places import current_stream as current_stream
from tegula.errors import ArgumentError
from tegula.language import constexpr
from tegula.runtime._decorated import Decorated
from tegula.tools.tensor_descriptor import TensorDescriptor

_UNALIGNED_STAND_IN = 1  # The address with which libraries warm a kernel for arrays that are not aligned.
_LEGACY_STREAM = 1  # What DLPack and the CUDA array interface call the default stream.
_DLPACK_CUDA, _DLPACK_ROCM = (2, 13), 10

_INTEGERS = {f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_FLOATS = {
    "fp16": ("float16",),
    "bf16": ("bfloat16",),
    "fp32": ("float32",),
    "fp64": ("float64",),
    "fp8e4b15": ("float8e4b15",),
    "fp8e4nv": ("float8e4nv", "float8_e4m3fn"),
    "fp8e5": ("float8e5", "float8_e5m2"),
    "fp8e4b8": ("float8e4b8", "float8_e4m3fnuz"),
    "fp8e5b16": ("float8e5b16", "float8_e5m2fnuz"),
}
# From a type's name in the language, PyTorch or NumPy to its spelling in a signature.
SPELLINGS = {
    **dict.fromkeys(("bool", "int1", "i1", "u1"), "u1"),
    **_INTEGERS,
    **dict.fromkeys(("float8_e8m0fnu", "float4_e2m1fn_x2"), "u8"),  # As `dot_scaled` takes them.
    **{spelling: spelling for spelling in _INTEGERS.values()},
    **{name: spelling for spelling, names in _FLOATS.items() for name in (spelling, *names)},
}


class Category(enum.IntEnum):
    """Mirrors the enumeration in bindings/arrays.h."""

    OTHER = 0
    EXCHANGED = 1
    BUFFER = 2
    BOOLEAN = 3
    INTEGER = 4
    REAL = 5
    DESCRIPTOR = 6
    WRAPPER = 7
    FUNCTION = 8


class Description(NamedTuple):
    """An array. bindings/arrays.cpp reads the fields by position."""

    address: int
    element: str
    place: int
    storage: tuple[int, int] | None = None  # The allocation's first address and the one after its last, if known.
    stream: int | None = None  # Where its library queues work on it, if that is known.
    read_only: bool = False
    view: tuple[int, int] | None = None  # As `storage`, but of its own elements.
    keeper: object = None  # What keeps the memory alive.


def categorize(cls: type) -> int:
    numpy = sys.modules.get("numpy")
    table: list[tuple[Any, Category]] = [
        (constexpr, Category.WRAPPER),
        (Decorated, Category.FUNCTION),
        (TensorDescriptor, Category.DESCRIPTOR),
        (numpy.ndarray if numpy else (), Category.BUFFER),
        (numpy.bool_ if numpy else (), Category.BOOLEAN),
        (numbers.Integral, Category.INTEGER),
        (numbers.Real, Category.REAL),
    ]
    return next((category for base, category in table if issubclass(cls, base)), Category.OTHER).value


def element_of(dtype: object) -> str:
    spelling = SPELLINGS.get(str(dtype).rpartition(".")[2])
    if spelling is None:
        raise ArgumentError(f"kernels cannot take an array of {dtype}; view it as a type of the language")
    return spelling


def describe_array(value: Any) -> Description | None:
    """None if the value is no array."""
    if isinstance(value, type | numbers.Number):
        return None
    if ready := getattr(value, "__tegula_array__", None):
        return Description(*ready)
    if hasattr(value, "data_ptr") and hasattr(value, "dtype"):
        address = value.data_ptr()
        if address == _UNALIGNED_STAND_IN:
            return _least_aligned(element_of(value.dtype))
        if _lacks_memory(value, address):
            return Description(address, element_of(value.dtype), NOWHERE)
        place = _place_of(value, address)
        view = None
        if all(hasattr(value, name) for name in ("shape", "stride", "element_size")):
            size = value.element_size()
            view = _view(address, value.shape, [stride * size for stride in value.stride()], size)
        stream = current_stream(place)
        return Description(address, element_of(value.dtype), place, _torch_storage(value), stream, False, view)
    if hasattr(value, "__array_interface__") and hasattr(value, "dtype"):
        return _from_interface(value.__array_interface__, value.dtype)._replace(storage=_numpy_storage(value))
    interface = None
    with suppress(AttributeError, TypeError, RuntimeError):  # As libraries answer for an array that it cannot describe.
        interface = value.__cuda_array_interface__
    # Only that interface tells which stream the array's library is using, as CuPy's current one.
    if interface and (interface.get("stream") or not hasattr(value, "__dlpack__")):
        return _from_cuda_interface(value, interface)
    return _from_dlpack(value) if hasattr(value, "__dlpack__") else None


def size_of(element: str) -> int:
    """In bytes, of a spelling such as "bf16" or "fp8e5"."""
    return max(1, int(re.findall(r"\d+", element)[0]) // 8)


def _least_aligned(element: str) -> Description:
    return Description(size_of(element), element, NOWHERE)


def _view(address: int, shape: Sequence[int], strides: Sequence[int] | None, size: int) -> tuple[int, int]:
    """From the lowest element to the end of the highest. Strides are in bytes; without them the array is dense."""
    if strides is None or 0 in shape:
        return address, address + math.prod(shape) * size
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return address + sum(min(reach, 0) for reach in reaches), address + sum(max(reach, 0) for reach in reaches) + size


def _from_interface(interface: dict[str, Any], dtype: object) -> Description:
    address, read_only = interface["data"]
    view = _view(address, interface["shape"], interface.get("strides"), int(interface["typestr"][2:]))
    return Description(address, element_of(dtype), ON_HOST, read_only=bool(read_only), view=view)


def _from_cuda_interface(value: Any, interface: dict[str, Any]) -> Description:
    if interface.get("mask") is not None:
        raise ArgumentError("kernels cannot take a masked array")
    code = interface["typestr"]
    family = {"i": "int", "u": "uint", "f": "float"}.get(code[1]) if code[0] != ">" else None
    spelled = "bool" if code == "|b1" else f"{family}{int(code[2:]) * 8}" if family else getattr(value, "dtype", code)
    array = _from_interface(interface, spelled)
    place = _native.gpu_of(array.address)
    if place == ON_HOST:  # It is empty, pinned or managed.
        place = _native.current_gpu()
    stream = interface.get("stream")
    memory = getattr(getattr(value, "data", None), "mem", None)
    storage = (memory.ptr, memory.ptr + memory.size) if getattr(memory, "size", 0) and memory else None
    return array._replace(place=place, stream=0 if stream == _LEGACY_STREAM else stream, storage=storage)


def _from_dlpack(value: Any) -> Description:
    kind, ordinal = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (0, 0)
    stream = current_stream(ordinal) if kind in (*_DLPACK_CUDA, _DLPACK_ROCM) else None
    # The producer makes this stream wait for its own work.
    ordering = {} if stream is None else {"stream": stream or (_LEGACY_STREAM if kind in _DLPACK_CUDA else 0)}
    try:
        try:
            capsule = value.__dlpack__(**ordering, max_version=(1, 0), copy=False)
        except TypeError:
            capsule = value.__dlpack__(**ordering)
    except BufferError as error:
        raise ArgumentError(f"a {type(value).__name__} cannot share its memory: {error}") from error
    address, element, place, read_only, view = _native.read_capsule(capsule)
    return Description(address, SPELLINGS[element], place, None, stream, read_only, view, capsule)


def _lacks_memory(value: Any, address: int) -> bool:
    """A fake tensor, a wrapper of others, or one whose storage was freed counts its address from null."""
    is_tensor = all(hasattr(value, name) for name in ("numel", "storage_offset", "element_size"))
    return bool(is_tensor and value.numel() and address == value.storage_offset() * value.element_size())


def _place_of(value: object, address: int) -> int:
    device = getattr(value, "device", None)
    kind = getattr(device, "type", None)
    if kind is None:
        return _native.gpu_of(address)
    if kind == "cuda":
        index = getattr(device, "index", None)
        if index is None and not address:  # A stand-in for warming up, which leaves the choice to the current device.
            return NOWHERE
        return max(current_place(), 0) if index is None else int(index)
    if kind in ("cpu", "meta"):
        return ON_HOST if kind == "cpu" else NOWHERE
    raise ArgumentError(f"kernels cannot run on device {device}")


def _torch_storage(value: Any) -> tuple[int, int] | None:
    if not hasattr(value, "untyped_storage"):
        return None
    if not value.data_ptr():
        return 0, 0  # An empty view's address is null, wherever its storage is.
    storage = value.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def _numpy_storage(value: Any) -> tuple[int, int] | None:
    owner = value
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    if hasattr(owner, "flags"):
        return _numpy_bounds(owner) if owner.flags.owndata else None
    if hasattr(owner, "untyped_storage"):
        return _torch_storage(owner)
    with suppress(KeyError, TypeError, ValueError, BufferError):  # Unless it is a plain buffer, such as a mapped file.
        return _numpy_bounds(sys.modules["numpy"].frombuffer(owner, "u1"))
    return None


def _numpy_bounds(array: Any) -> tuple[int, int]:
    return array.ctypes.data, array.ctypes.data + array.nbytes


def borrow_from_torch(place: int, nbytes: int) -> Any:
    """A tensor of so many bytes; None if there is no room, or PyTorch is not using the GPU."""
    torch = torch_with_cuda() if place >= 0 else None
    if torch:
        with suppress(torch.cuda.OutOfMemoryError):
            return torch.empty(nbytes, dtype=torch.uint8, device=f"cuda:{place}")
    return None


def library_paths(libraries: Any) -> list[tuple[str, str]]:
    return [(name, os.path.abspath(path)) for name, path in dict(libraries).items() if path]
