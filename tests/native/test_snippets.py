"""A constant that is computed without Python is Python's, or an error with its line."""

import ctypes
import re
from collections import Counter
from pathlib import Path

import pytest
from snippets import snippet

import tegula
import tegula.language as tl


class Library:
    """The C API, so that one process can read thousands of files."""

    def __init__(self):
        self.api = ctypes.CDLL(str(Path(tegula.__file__).with_name("libtegula.so")))
        self.api.tegula_error_message.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        """The error's message, if there is one."""
        function = getattr(self.api, name)
        function.restype = ctypes.c_void_p
        if not (error := ctypes.c_void_p(function(*arguments))):
            return None
        message = self.api.tegula_error_message(error).decode()
        self.api.tegula_error_free(error)
        return message

    def errors(self, source, count):
        """What compiling the kernel says for each value of its one parameter."""
        module, kernel, output, text = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), source.encode()
        size = ctypes.c_size_t(len(text))
        assert not self.call("tegula_source_from_text", text, size, b"snippet.py", ctypes.byref(module)), source
        assert not self.call("tegula_module_kernel", module, b"kernel", ctypes.byref(kernel)), source
        for index in range(count):
            yield self.call("tegula_kernel_compile", kernel, b"%d" % index, b"sm_90", 1, ctypes.byref(output))
        self.api.tegula_kernel_free(kernel)
        self.api.tegula_module_free(module)


def spelled(value, inner=False):
    """As a kernel spells it. Raises a TypeError for what is no plain constant."""
    if isinstance(value, tl.constexpr):
        return spelled(value.value, inner)
    if type(value) in (list, tuple):
        items = ", ".join(spelled(item, inner=True) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, str):
        return f"'{value}'" if inner else value
    if value is None or isinstance(value, bool | float | tl.dtype):
        return str(value)
    return str(int.__int__(value))


def compare(seeds):
    library, outcomes = Library(), Counter()
    for seed in seeds:
        if not (made := snippet(seed)):
            continue
        # A failed assertion hands the value over.
        kernel = "@tegula.jit\ndef kernel(N: tl.constexpr):\n"
        for index, name in enumerate(made.values):
            kernel += f"    if N == {index}: tl.static_assert(False, ('<<', {name}, '>>'))\n"
        errors = list(library.errors(made.source + kernel, len(made.values)))
        for (name, value), error in zip(made.values.items(), errors, strict=True):
            try:
                expected = spelled(value, inner=True)
            except (TypeError, RecursionError):
                continue
            found = re.match(r"[^\n]*?\('<<', (.*?), '>>'\)\n", error, re.DOTALL)
            assert re.match(r"snippet.py:\d+:\d+: error: ", error), error
            assert not found or found[1] == expected, f"seed {seed}, {name}:\n{made.source}"
            outcomes[bool(found)] += 1
    assert outcomes[True] > 2 * outcomes[False] > 0


def test_random_snippets():
    compare(range(200))


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(1, 6))
def test_many_random_snippets(batch):
    compare(range(1000 * batch, 1000 * (batch + 1)))
