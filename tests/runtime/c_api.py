"""Launches the kernels of a source file through the C API, which is all that C++, Rust and Julia call."""

import ctypes as c
import struct
from pathlib import Path

import torch

import tegula
from tegula import errors

library = c.CDLL(str(Path(tegula.__file__).with_name("libtegula.so")))

NONE, BOOL, INTEGER, FLOAT, POINTER, STRING, _, TUPLE = range(8)
DTYPES = {torch.int8: 2, torch.int32: 4, torch.int64: 5, torch.uint8: 6, torch.float16: 10, torch.float32: 12}
ERRORS = {1: errors.CompilationError, 2: errors.CompileTimeAssertionFailure, 3: errors.ArgumentError}


class Argument(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("kind", c.c_int32),
        ("dtype", c.c_int32),
        ("value", c.c_int64),
        ("device", c.c_void_p),
        ("storage", c.c_void_p),
        ("size", c.c_size_t),
        ("flags", c.c_uint64),
    )


GridFunction = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.POINTER(Argument), c.c_size_t, c.POINTER(c.c_uint32))


class Launch(c.Structure):
    _fields_ = (
        ("arguments", c.POINTER(Argument)),
        ("argument_count", c.c_size_t),
        ("grid", c.c_uint32 * 3),
        ("grid_function", GridFunction),
        ("grid_context", c.c_void_p),
        ("device", c.c_void_p),
        ("stream", c.c_void_p),
    )


def call(name, *arguments):
    function = getattr(library, name)
    function.restype = c.c_void_p
    if error := function(*arguments):
        library.tegula_error_message.restype = c.c_char_p
        kind = ERRORS.get(library.tegula_error_get_kind(c.c_void_p(error)), errors.TegulaError)
        raise kind(library.tegula_error_message(c.c_void_p(error)).decode())


def made(name, *arguments):
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    return handle


def argument(value, kept):
    """`kept` receives what the result points to."""
    if isinstance(value, torch.Tensor):
        storage, device = value.untyped_storage(), made("tegula_device_find", str(value.device).encode())
        return Argument(
            None, POINTER, DTYPES[value.dtype], value.data_ptr(), device, storage.data_ptr(), storage.nbytes()
        )
    if isinstance(value, tegula.DeviceArray):
        device, address = made("tegula_device_find", b"cuda:0"), value.data_ptr()
        return Argument(None, POINTER, DTYPES[torch.float32], address, device, address, value.nbytes)
    if isinstance(value, float):
        return Argument(None, FLOAT, 0, struct.unpack("q", struct.pack("d", value))[0])
    if isinstance(value, str):
        kept.append(c.create_string_buffer(value.encode()))
        return Argument(None, STRING, 0, c.addressof(kept[-1]))
    if isinstance(value, tuple):
        kept.append((Argument * len(value))(*[argument(item, kept) for item in value]))
        return Argument(None, TUPLE, 0, c.addressof(kept[-1]), size=len(value))
    return Argument(None, NONE if value is None else BOOL if isinstance(value, bool) else INTEGER, 0, value or 0)


class Kernel:
    def __init__(self, handle):
        self._handle = handle

    def __getitem__(self, grid):
        def work_out_grid(context, given, count, extents):
            sizes = grid({each.name.decode(): each.value for each in given[:count]}) if callable(grid) else grid
            for axis, size in enumerate(sizes):
                extents[axis] = size

        def launch(*values, **keywords):
            kept, names = [], [name.encode() for name in keywords]
            arguments = [argument(value, kept) for value in (*values, *keywords.values())]
            for named, name in zip(arguments[len(values) :], names, strict=True):
                named.name = name
            request = Launch((Argument * len(arguments))(*arguments), len(arguments))
            if callable(grid):
                request.grid_function = GridFunction(work_out_grid)
            else:
                request.grid[:] = (*grid, 1, 1)[:3]
            call("tegula_kernel_launch", self._handle, c.byref(request))

        return launch


class SourceFile:
    LOADER = "tegula_source_load"

    def __init__(self, path):
        self._handle = made(self.LOADER, str(path).encode())

    def __getattr__(self, name):
        vars(self)[name] = kernel = Kernel(made("tegula_module_kernel", self._handle, name.encode()))
        return kernel


class Bundle(SourceFile):
    LOADER = "tegula_bundle_load"
