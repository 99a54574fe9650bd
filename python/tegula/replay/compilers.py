"""Tegula and Triton behind one interface. They share a process, and so the very arrays."""

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from tegula import language
from tegula._devices.targets import GPUTarget
from tegula.replay.memory import Memory, dtype_of
from tegula.replay.plans import under_each_plan
from tegula.replay.recording import Call, Launch, is_float
from tegula.replay.unpacking import unpack


class Run:
    def __init__(self, kernel: Any, grid: tuple[int, ...], values: list[object]) -> None:
        self.kernel, self._grid, self._values = kernel, grid, values
        self._launcher = kernel[grid]

    def __call__(self) -> None:
        self._launcher(*self._values)

    def under_each_plan(self) -> Iterator[tuple[str, "Run"]]:
        return ((plan, Run(kernel, self._grid, self._values)) for plan, kernel in under_each_plan(self.kernel))


class Compiler:
    def __init__(self, name: str, *, is_on_host: bool) -> None:
        self.name = name
        self.interprets = name == "triton" and is_on_host
        self._is_on_host = is_on_host
        with self._in_charge():
            self._package: Any = importlib.import_module(name)
            importlib.import_module(f"{name}.language")
        self._package.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.uint8, device="cuda"))

    def compile(self, launch: Launch, memory: Memory) -> Callable[[], object]:
        """Gives a function that launches it: a `Run`, unless the compiler interprets."""
        call = self.call_of(launch, memory)
        if self.interprets:
            return self._in_charge()(lambda: call.function[launch.grid](**call.arguments))
        return Run(self.kernel_of(launch, call), launch.grid, list(call.arguments.values()))

    def call_of(self, launch: Launch, memory: Memory) -> Call:
        with self._in_charge():
            call: Call = unpack(launch.call, self._package, lambda number: self._as_argument(*memory.array(number)))
        return call

    def kernel_of(self, launch: Launch, call: Call) -> Any:
        """It is not loaded yet."""
        options = self._known(launch.options)
        if call.declared:
            signature, constants, attributes = call.declared
            if self.name == "triton":
                attributes = {path: [a for a in each if a[0].startswith("tt.")] for path, each in attributes.items()}
            source = self._package.compiler.ASTSource(call.function, signature, constants, attributes)
            target = GPUTarget("cpu", "", 32) if self._is_on_host else None
            return self._package.compile(source, target=target, options=options)
        return call.function.run(grid=launch.grid, warmup=True, **(options | call.arguments))

    def _known(self, options: dict[str, Any]) -> dict[str, Any]:
        if self.name == "tegula":
            return options
        backend = self._package.compiler.make_backend(self._package.runtime.driver.active.get_current_target())
        known = vars(backend.parse_options({}))
        return {name: value for name, value in options.items() if name in known}

    def _as_argument(self, tensor: Any, element: str) -> object:
        if is_float(element) and dtype_of(element) == torch.uint8:
            return self._package.reinterpret(
                tensor, getattr(self._package.language, language.dtype(element).codegen_name())
            )
        return tensor

    @contextmanager
    def _in_charge(self) -> Iterator[None]:
        """Both compilers heed the variable that selects an interpreter."""
        before = os.environ.get("TRITON_INTERPRET", "0")
        if self.name == "triton":
            os.environ["TRITON_INTERPRET"] = str(int(self.interprets))
        try:
            yield
        finally:
            os.environ["TRITON_INTERPRET"] = before
