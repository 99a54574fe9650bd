"""Runs on the host the LLVM IR that AMD's code generator is given, since the simulator stops one step before that.

With `pytest -p tests.amd.waves -k gfx`, each launch on a simulated AMD chip is undone and made again so, and any test
then checks those results.
"""

import collections
import ctypes
import functools
import itertools
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
import torch

import tegula

CLANG = shutil.which("clang++")
SLOT = "[64 x i8]"
TYPE = r"(?:<\d+ x \w+>|ptr(?: addrspace\(\d+\))?|\w+)"
DECLARATION = re.compile(
    r"^declare (?:noundef |nonnull |align \d+ |range\(.*?\) )*(.*?) @llvm\.amdgcn\.([\w.]+)\((.*)\).*$", re.M
)
SHARED_ACCESS = re.compile(
    r"^(  .*?\b(?:load|store|atomicrmw) .*?)ptr addrspace\(3\) (%[-\w.]+|null|\w+ [\w ]*\(.*\)),", re.M
)
OPAQUE_COPY = re.compile(r'(?:tail )?call i32 asm "", "=v,0"\(i32 (.*?)\).*')
FORMATS = {"float": "f", "double": "d"}


class NotModelled(Exception):
    pass


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory()


_numbers = itertools.count()
_outcomes = collections.Counter()


def _build(source, *flags):
    library = Path(_folder().name, f"{next(_numbers)}.so")
    subprocess.run([CLANG, "-shared", "-fPIC", "-march=native", "-w", *flags, source, "-o", library], check=True)
    return library


@functools.cache
def _runner():
    runner = ctypes.CDLL(
        _build(Path(__file__).with_suffix(".cpp"), "-std=c++20", "-O1", "-static-libstdc++"), ctypes.RTLD_GLOBAL
    )
    runner.run_grid.restype = ctypes.c_char_p
    return runner


def _types(parameters):
    return re.findall(rf"(?:^|, )({TYPE})", re.sub(r"(?<!addrspace)\([^()]*\)", "", parameters))


def _stand_in(declaration):
    """Defines an intrinsic as a call of its model."""
    result, name, types = declaration[1], declaration[2], _types(declaration[3])
    lines = [f"%slots = alloca {SLOT}, i32 {len(types) + 4}, align 64"]
    for index, type in enumerate(types):
        lines += [
            f"%s{index} = getelementptr {SLOT}, ptr %slots, i32 {index + 1}",
            f"store {type} %a{index}, ptr %s{index}",
        ]
    count, bits = re.search(r"(?:v(\d+))?[if](\d+)$|$", name).groups()
    lines.append(f"call void @intrinsic(ptr @name.{name}, ptr %slots, i32 {int(count or 1) * int(bits or 0) // 8})")
    lines += ["ret void"] if result == "void" else [f"%result = load {result}, ptr %slots", f"ret {result} %result"]
    parameters = ", ".join(f"{type} %a{index}" for index, type in enumerate(types))
    text = f'@name.{name} = private constant [{len(name) + 1} x i8] c"{name}\\00"'
    return "\n".join([text, f"define internal {result} @model.{name}({parameters}) {{", *lines, "}"])


def _on_host_memory(access):
    pointer = f"%lds{access.start()}"
    return f"  {pointer} = call ptr @shared_memory(ptr addrspace(3) {access[2]})\n{access[1]}ptr {pointer},"


@functools.cache
def load(listing):
    """A library whose `waves.entry` takes the arguments in an array of words; and their types."""
    text = OPAQUE_COPY.sub(r"add i32 \1, 0", listing)
    if " asm " in text:
        raise NotModelled("inline assembly")
    symbol, parameters = re.search(r'amdgpu_kernel void (@(?:".*?"|[\w.]+))\((.*)\) ', text).groups()
    types = _types(parameters)
    text = DECLARATION.sub(_stand_in, text).replace("@llvm.amdgcn.", "@model.")
    text = re.sub(
        r'^target .*|^attributes .*| #\d+| syncscope\(".*?"\)|amdgpu_kernel |, addrspace\(5\)| addrspace\(5\)',
        "",
        text,
        flags=re.M,
    )
    text = SHARED_ACCESS.sub(_on_host_memory, text)
    lines = [text, "declare void @intrinsic(ptr, ptr, i32)", "declare ptr @shared_memory(ptr addrspace(3))"]
    lines.append("define void @waves.entry(ptr %words) {")
    for index, type in enumerate(types):
        lines += [f"%w{index} = getelementptr i64, ptr %words, i32 {index}", f"%a{index} = load {type}, ptr %w{index}"]
    lines += [
        f"call void {symbol}({', '.join(f'{type} %a{index}' for index, type in enumerate(types))})",
        "ret void",
        "}",
    ]
    source = Path(_folder().name, "kernel.ll")
    source.write_text("\n".join(lines))
    _runner()
    return ctypes.CDLL(_build(source, "-O0", "-static-libgcc", "-Wl,-Bsymbolic")), types


def _passed(source, spelling, value, path):
    """The arguments that are not constants, with tuples taken apart."""
    if path in source.constants or spelling == "constexpr":
        return []
    if isinstance(spelling, tuple):
        return [
            leaf for index, item in enumerate(value) for leaf in _passed(source, spelling[index], item, (*path, index))
        ]
    if not isinstance(value, torch.Tensor | int | float) or spelling in ("fp16", "bf16"):
        raise NotModelled(f"an argument of type {spelling}")
    return [value]


def _word(value, type):
    if type in FORMATS:
        return int.from_bytes(struct.pack(FORMATS[type], value), "little")
    return value.data_ptr() if isinstance(value, torch.Tensor) else value % 2**64


def run(compiled, grid, arguments):
    library, types = load(compiled.asm["llir"])
    words = (ctypes.c_uint64 * len(types))(*(_word(*pair) for pair in zip(arguments, types, strict=True)))
    extents = (ctypes.c_uint32 * 3)(*(*grid, 1, 1)[:3])
    error = (
        _runner()
        .run_grid(library["waves.entry"], words, extents, 64 * compiled.metadata.num_warps, compiled.metadata.shared)
        .decode()
    )
    if error.startswith("no model"):
        raise NotModelled(error)
    assert not error, error


def _tensors(value):
    if isinstance(value, tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def launch(kernel, grid, *args, **keywords):
    """Launches on the simulator, undoes that, and runs the LLVM IR. The launch must meet the kernel's guards.

    If this raises `NotModelled`, the simulator's results are left in place.
    """
    bound = kernel.signature.bind(*args, **{name: keywords[name] for name in keywords if name in kernel.arg_names})
    bound.apply_defaults()
    storages = [tensor.untyped_storage() for tensor in _tensors(tuple(bound.arguments.values()))]
    before = [storage.clone() for storage in storages]
    compiled = kernel.run(*args, grid=grid, warmup=False, **keywords)
    if "llir" not in compiled.asm or compiled._facts["uses_raw_pointers"]:
        raise NotModelled("another target, or memory that cannot be restored", compiled)
    if compiled._launcher.states().count("loaded") > 1:
        raise NotModelled("a launch that may have run other code", compiled)
    source, after = compiled.src, [storage.clone() for storage in storages]
    try:
        leaves = [
            _passed(source, source.signature[name], value, (index,))
            for index, (name, value) in enumerate(bound.arguments.items())
        ]
        for storage, contents in zip(storages, before, strict=True):
            storage.copy_(contents)
        run(compiled, grid(bound.arguments) if callable(grid) else grid, [*itertools.chain(*leaves)])
    except NotModelled as error:
        for storage, contents in zip(storages, after, strict=True):
            storage.copy_(contents)
        raise NotModelled(*error.args, compiled) from None
    return compiled


@pytest.fixture(autouse=True)
def _on_waves(request, monkeypatch):
    def launch_if_modelled(kernel, grid, *args, **keywords):
        try:
            compiled = launch(kernel, grid, *args, **keywords)
            reason = "run as LLVM IR"
        except NotModelled as error:
            reason, compiled = error.args
        _outcomes[reason] += 1
        return compiled

    if "gfx" in request.node.name:
        monkeypatch.setenv("TEGULA_ASSEMBLE", "1")
        monkeypatch.setattr(
            tegula.JITFunction, "__getitem__", lambda *both: functools.partial(launch_if_modelled, *both)
        )


def pytest_terminal_summary(terminalreporter):
    for reason, count in _outcomes.most_common():
        terminalreporter.write_line(f"{count:6} launches: {reason}")
