"""What the recorder needs to know of a compiled kernel, worked out once."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tegula import _native
from tegula.compiler.compiler import CompiledKernel
from tegula.compiler.options import ABOUT_GRIDS
from tegula.compiler.source import ASTSource
from tegula.replay import sampling
from tegula.replay.packing import pack
from tegula.replay.recording import Call, Launch, Unrecordable, is_float
from tegula.runtime.jit import JITCallable
from tegula.tools.tensor_descriptor import TensorDescriptor

_OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion", "enable_reflect_ftz", "debug"),
    *("sanitize_overflow", "launch_cooperative_grid", "launch_pdl", "waves_per_eu", "matrix_instr_nonkdim", "kpack"),
    *("plain_abi", *ABOUT_GRIDS),
)


class Variant:
    def __init__(self, kernel: CompiledKernel) -> None:
        self._kernel, self._source = kernel, kernel.src
        self.function_name = kernel.src.name
        # Constants that give the same code here may not under Triton.
        self.identity = _native.sha256(repr((kernel.name, kernel.hash, kernel.src.constants, vars(kernel._options))))

    def launch_on(self, grid: tuple[int, ...]) -> Launch:
        """Without its arguments, which `add_call` and `add_memory` add."""
        return Launch(self._kernel.name, self.identity, grid, self._kernel.metadata.target.runs_on_host)

    def by_name(self, values: Sequence[object]) -> dict[str, Any]:
        given = dict(zip(self._names_by_count[len(values)], values, strict=True))
        constants = self._source.constants
        return {p.name: constants.get((p.num,), given.get(p.name, p.default)) for p in self._source.fn.params}

    def leaves(self, arguments: dict[str, Any]) -> Iterator[object]:
        """The arrays and numbers of a launch that are not compiled into its code."""
        for name, value in arguments.items():
            yield from _leaves(name, self._source.signature.get(name), value)

    def add_call(self, launch: Launch, arguments: dict[str, Any], arrays: Sequence[sampling.Live]) -> None:
        kernel, source = self._kernel, self._source
        launch.has_dot = " = dot" in kernel.asm["tile"]
        launch.options = {name: value for name, value in vars(kernel._options).items() if name in _OPTIONS}
        declared = (source.signature, source.constants, source.attrs) if kernel._finer is None else None
        numbers = {id(array.value): number for number, array in enumerate(arrays)}
        launch.call = pack(Call(self._function, arguments, declared), numbers)
        names = source.fn.arg_names
        launch.constants = {names[path[0]]: repr(value) for path, value in source.constants.items() if len(path) == 1}

    def add_memory(self, launch: Launch, arrays: Sequence[sampling.Live]) -> None:
        outputs = [array for array in arrays if array.name.partition("[")[0] in self._outputs]
        launch.blocks, launch.arrays = sampling.capture(arrays, outputs)

    @functools.cached_property
    def _names_by_count(self) -> dict[int, list[str]]:
        """A compiled kernel's launch may leave out the constants, with or without the integers that equal 1."""
        forms = list(zip(self._source.fn.arg_names, self._source._arguments(), strict=True))
        omissions = ((), ("constant",), ("constant", "one"))
        choices = [[name for name, form in forms if form.kind not in omitted] for omitted in omissions]
        return {len(names): names for names in choices}

    @property
    def _function(self) -> Any:
        function = self._source.fn
        return function if function.fn else _defined_in(function.file_name, function.__name__)

    @functools.cached_property
    def _outputs(self) -> set[str]:
        """The parameters through which nothing is read."""
        signature = dict.fromkeys(self._function.arg_names, "constexpr") | self._source.signature
        source = ASTSource(self._function, signature, self._source.constants)
        effects = source._effects(self._kernel._target)
        return {name for name, each in effects.items() if not any(is_read for is_read, _ in each)}


@functools.cache
def _defined_in(path: str, name: str) -> JITCallable:
    """Inductor's workers send a kernel on without its Python function. Its file still defines it."""
    scope: dict[str, Any] = {"__name__": "generated", "__file__": path}
    exec(compile(Path(path).read_bytes(), path, "exec"), scope)
    found = scope[name]
    while not isinstance(found, JITCallable):
        found = found.fn
    return found


def _leaves(name: str, spelling: Any, value: Any) -> Iterator[object]:
    if isinstance(spelling, tuple | list):
        for index, (item_spelling, item) in enumerate(zip(spelling, value, strict=True)):
            yield from _leaves(f"{name}[{index}]", item_spelling, item)
    elif spelling in (None, "constexpr") or value is None:
        return
    elif isinstance(value, TensorDescriptor):
        yield sampling.Live(name, value.base)
        yield (*map(int, value.shape), *map(int, value.strides))
    elif spelling.startswith("*"):
        yield sampling.Live(name, value)
    elif is_float(spelling):
        yield float(value)
    elif int(value) in sampling.ADDRESSES:
        raise Unrecordable(f"'{name}' is an address")
    else:
        yield int(value)
