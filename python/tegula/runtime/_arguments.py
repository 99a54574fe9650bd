"""The slow half of reading a launch's arguments. The native module calls it for whatever it cannot read itself."""

import enum
import numbers
import os
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from tegula import _native
from tegula.errors import ArgumentError

# A place is a GPU's ordinal, or one of these.
ON_HOST = -1
NOWHERE = -2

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
    stream: int = 0
    read_only: bool = False


def categorize(cls: type) -> int:
    from tegula.language import constexpr
    from tegula.runtime.jit import JITCallable
    from tegula.tools.tensor_descriptor import TensorDescriptor

    numpy = sys.modules.get("numpy")
    table: list[tuple[Any, Category]] = [
        (constexpr, Category.WRAPPER),
        (JITCallable, Category.FUNCTION),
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
        if _lacks_memory(value, address):
            return Description(address, element_of(value.dtype), NOWHERE)
        place = _place_of(value, address)
        return Description(address, element_of(value.dtype), place, _torch_storage(value), current_stream(place))
    if hasattr(value, "__array_interface__") and hasattr(value, "dtype"):
        address, read_only = value.__array_interface__["data"]
        return Description(address, element_of(value.dtype), ON_HOST, _numpy_storage(value), 0, read_only)
    if hasattr(value, "__dlpack__"):
        # Asked for no stream, the producer makes the default one wait for its work.
        try:
            capsule = value.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = value.__dlpack__()
        address, element, place, read_only = _native.read_capsule(capsule)
        return Description(address, SPELLINGS[element], place, None, 0, read_only)
    return None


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
        return int(getattr(device, "index", None) or 0)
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


def _expect_pytorchs_hip() -> None:
    """A build of PyTorch for ROCm brings its own HIP. Ours must be that copy, even if PyTorch is imported later."""
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "torch", "lib")):
            for library in ("torch/lib/libamdhip64.so", "_rocm_sdk_core/lib/libamdhip64.so.7"):
                if os.path.exists(path := os.path.join(folder, library)):
                    return _native.expect_hip_library(os.path.abspath(path))
            return


_expect_pytorchs_hip()


def torch_with_cuda() -> Any:
    """PyTorch, if the program has used a GPU through it."""
    torch = sys.modules.get("torch")
    return torch if torch and hasattr(torch, "cuda") and torch.cuda.is_initialized() else None


def current_place() -> int:
    """Where work goes when no array decides."""
    if _native.host_target_requested():
        return ON_HOST
    if torch := torch_with_cuda():
        return int(torch.cuda.current_device())
    return _native.current_gpu() if _native.gpu_count() else ON_HOST


def current_stream(place: int) -> int:
    torch = torch_with_cuda() if place >= 0 else None
    return int(torch.cuda.current_stream(place).cuda_stream) if torch else 0
