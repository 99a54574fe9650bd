"""What the scenarios on recording drivers share. Importing it loads the driver."""

import ctypes
import json
import os
import struct

import numpy as np

import tegula
import tegula.language as tl

LIBRARY = ctypes.CDLL(os.environ["RECORDING_DRIVER"])
LIBRARY.take_journal.restype = ctypes.c_char_p


def configure(**settings):
    for name, value in settings.items():
        ctypes.c_int.in_dll(LIBRARY, name).value = value


def calls(*kinds):
    """The driver calls of these kinds since the last look."""
    entries = map(json.loads, LIBRARY.take_journal().splitlines())
    return [entry for entry in entries if entry["call"] in kinds]


def floats(device=None):
    return tegula.DeviceArray(256, np.float32, device)


def scale(x, out, factor, n, stride, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i * stride, mask=i < n) * factor, mask=i < n)


@tegula.jit
def matmul(a, b, c, M, N, K, B: tl.constexpr):
    m = tl.program_id(0) * B + tl.arange(0, B)
    n = tl.program_id(1) * B + tl.arange(0, B)
    acc = tl.zeros((B, B), tl.float32)
    for first in range(0, K, 64):
        k = first + tl.arange(0, 64)
        left = tl.load(a + m[:, None] * K + k[None, :], mask=(m[:, None] < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + n[None, :], mask=(k[:, None] < K) & (n[None, :] < N), other=0.0)
        acc = tl.dot(left, right, acc)
    tl.store(c + m[:, None] * N + n[None, :], acc, mask=(m[:, None] < M) & (n[None, :] < N))


def exchanging_class(x, device_type, ordinal):
    """Of arrays that start 16 bytes into `x` and have DLPack's exchange table, as PyTorch's tensors do."""

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
    def view(array, tensor):
        float_code = 2
        fields = struct.pack("PiiiBBHPPQ", x.data_ptr(), device_type, ordinal, 0, float_code, 32, 1, 0, 0, 16)
        ctypes.memmove(tensor, fields, len(fields))
        return 0

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t))
    def current_stream(device_type, ordinal, stream):
        stream[0] = 1000 * device_type + ordinal
        return 0

    functions = [ctypes.cast(function, ctypes.c_void_p).value for function in (view, current_stream)]
    table = ctypes.create_string_buffer(struct.pack("II6P", 1, 3, 0, 0, 0, 0, *functions))
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)

    class Tensor:
        __dlpack_c_exchange_api__ = signature(("PyCapsule_New", ctypes.pythonapi))(table, b"dlpack_exchange_api", None)
        kept_alive = (view, current_stream, table)

    return Tensor
