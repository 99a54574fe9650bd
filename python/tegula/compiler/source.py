"""A jit function together with the types and constants that it is to be compiled for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from tegula import _native
from tegula._devices.targets import target_name
from tegula.compiler._summary import Effect, Summary
from tegula.errors import ArgumentError

Path = tuple[int, ...]

_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([\d, ]+)\](, nan)?(, tf32)?>")


class ASTSource:
    """`signature` maps each parameter's name to a type such as "i32" or "*fp16", "constexpr", or a tuple of those.

    `constexprs` and `attrs` are keyed by paths: a parameter's index, then indices into its tuples. A constant may also
    go by its parameter's name. The attributes that count are `["tt.divisibility", n]` and, for the last extent of a
    tensor descriptor, `["tegula.last_extent_divisibility", n]`.
    """

    def __init__(
        self,
        fn: Any,
        signature: Mapping[str, Any],
        constexprs: Mapping[Any, object] | None = None,
        attrs: Mapping[Path, Any] | None = None,
    ) -> None:
        self.fn = fn
        self.name = fn.__name__
        self.signature = dict(signature)
        self.attrs = dict(attrs or {})
        names = [*self.signature, *(key for key in constexprs or () if not isinstance(key, tuple))]
        if strangers := [name for name in names if name not in fn.arg_names]:
            raise ArgumentError(f"{self.name} has no parameter {strangers[0]!r}")
        self.constants: dict[Path, Any] = {
            key if isinstance(key, tuple) else (fn.arg_names.index(key),): value
            for key, value in (constexprs or {}).items()
        }

    @staticmethod
    def _of(fn: Any, forms: Sequence[_native.Argument]) -> "ASTSource":
        """The inverse of `_arguments`."""
        constants: dict[Any, object] = {}
        attrs: dict[Path, list[list[Any]]] = {}

        def spell(form: _native.Argument, path: Path) -> Any:
            if form.kind == "tuple":
                items = [spell(item, (*path, index)) for index, item in enumerate(form.items)]
                return form.value._make(items) if form.value else tuple(items)
            if form.kind in ("one", "constant"):
                constants[path] = 1 if form.kind == "one" else form.value
                return "constexpr"
            if form.divisibility > 1:
                attrs[path] = [["tt.divisibility", form.divisibility]]
            return form.spelling

        signature = {param.name: spell(form, (param.num,)) for param, form in zip(fn.params, forms, strict=True)}
        return ASTSource(fn, signature, constants, attrs)

    def hash(self) -> str:
        constants = [(path, getattr(value, "cache_key", value)) for path, value in sorted(self.constants.items())]
        return _native.sha256(repr((self.fn.cache_key, self.signature, constants, self.attrs)))

    def parse_options(self) -> dict[str, Any]:
        return {}

    def make_ir(self, target: Any, options: object, codegen_fns: object, module_map: object, context: object) -> Any:
        """What `torch.compile` walks to find the arguments that the kernel writes."""
        passed = [name for index, name in enumerate(self.fn.arg_names) if (index,) not in self.constants]
        return Summary(self.name, self._effects(target_name(target)), passed)

    def _effects(self, target: str) -> dict[str, list[Effect]]:
        """By parameter, what the kernel may do through each of its operands."""
        # PyTorch makes up values for the run-time scalars. Folding them could hide a store.
        spellings = [self.signature[name] for name in self.fn.arg_names]
        constants = {
            path: value
            for path, value in self.constants.items()
            if spellings[path[0]] == "constexpr" or isinstance(spellings[path[0]], tuple)
        }
        general = ASTSource(self.fn, self.signature, constants)
        lowered = _native.lower(general.fn, general._arguments(), target, {})
        effects: dict[str, list[Effect]] = {name: [] for name in self.fn.arg_names}
        for (name, _), effect in zip(general._operands({}), lowered.effects(), strict=True):
            effects[name].append(effect)
        return effects

    def _chosen_name(self) -> str:
        """What the kernel's `repr` function calls this variant, as an identifier."""
        constants = {self.fn.arg_names[path[0]]: value for path, value in self.constants.items() if len(path) == 1}
        name = self.fn.repr(SimpleNamespace(constants=constants, signature=self.signature))
        return re.sub(r"\W|^(?=\d|$)", "_", name)

    def _divisibility(self, path: Path, attribute: str = "tt.divisibility") -> int:
        return int(next((value for name, value in self.attrs.get(path, ()) if name == attribute), 1))

    def _arguments(self) -> list[_native.Argument]:
        def convert(param: Any, spelling: Any, path: Path) -> _native.Argument:
            if path in self.constants:
                value = self.constants[path]
                is_one = type(value) is int and value == 1 and not param.is_constexpr
                return _native.Argument.one() if is_one else _native.Argument.constant(value)
            if isinstance(spelling, tuple | list):
                items = [convert(param, item, (*path, index)) for index, item in enumerate(spelling)]
                return _native.Argument.tuple(items, type(spelling) if hasattr(spelling, "_fields") else None)
            if spelling in (None, "constexpr"):
                if param.has_default and len(path) == 1:
                    return _native.Argument.constant(param.default)
                raise ArgumentError(f"{self.name}: parameter '{param.name}' needs a type or a constant value")
            if descriptor := _DESCRIPTOR.fullmatch(spelling):
                block_shape = [int(extent) for extent in descriptor[2].split(",")]
                divisor = self._divisibility(path, "tegula.last_extent_divisibility")
                return _native.Argument.descriptor(
                    descriptor[1], block_shape, bool(descriptor[3]), bool(descriptor[4]), divisor
                )
            return _native.Argument.runtime(spelling, self._divisibility(path))

        return [convert(param, self.signature.get(param.name), (param.num,)) for param in self.fn.params]

    def _operands(self, values: Mapping[str, object]) -> Iterator[tuple[str, object]]:
        """For each parameter of the compiled code: the name of the kernel's that it is in, and its value if known."""

        def flatten(spelling: Any, value: Any, path: Path) -> Iterator[object]:
            if path in self.constants or spelling in (None, "constexpr"):
                return
            if isinstance(spelling, tuple | list):
                for index, item in enumerate(spelling):
                    yield from flatten(item, value and value[index], (*path, index))
            elif descriptor := _DESCRIPTOR.fullmatch(spelling):
                yield getattr(value, "base", None)
                yield from [None] * (2 * len(descriptor[2].split(",")))
            else:
                yield value

        for index, name in enumerate(self.fn.arg_names):
            yield from ((name, leaf) for leaf in flatten(self.signature.get(name), values.get(name), (index,)))
