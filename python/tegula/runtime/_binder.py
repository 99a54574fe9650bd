"""Triton's steps from a launch's arguments to its variant. Libraries retrace them to warm each variant once."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tegula import _native
from tegula._devices.driver import driver
from tegula._devices.targets import GPUTarget
from tegula.compiler.backend import Backend, make_backend
from tegula.compiler.options import Options
from tegula.compiler.source import ASTSource


class DeviceCache(NamedTuple):
    variants: dict[str, Any]
    keys: dict[Any, str]  # For `compute_cache_key`.
    target: GPUTarget
    backend: Backend
    binder: Callable[..., tuple[dict[str, Any], list[Any], dict[str, Any]]]

    @staticmethod
    def of(function: Any) -> "DeviceCache":
        target = driver.active.get_current_target()
        return DeviceCache(function._variants, {}, target, make_backend(target), functools.partial(_bind, function))


class DeviceCaches(dict[object, DeviceCache]):
    """Every device has the same entry, unless one is assigned. Clearing it makes the function compile again."""

    def __init__(self, function: Any) -> None:
        self._shared = DeviceCache.of(function)
        # This view is made anew for each use, so that it follows the current target.
        self._assigned: dict[object, DeviceCache] = function._assigned_caches
        super().__init__({0: self._shared, **self._assigned})

    def __setitem__(self, device: object, entry: DeviceCache) -> None:
        super().__setitem__(device, entry)
        self._assigned[device] = entry

    def __missing__(self, device: object) -> DeviceCache:
        return self._shared

    def clear(self) -> None:
        self._shared.variants.clear()
        self._assigned.clear()


def _specialization_of(form: _native.Argument) -> tuple[Any, Any]:
    if form.kind == "tuple":
        items = [_specialization_of(item) for item in form.items]
        make = form.value._make if form.value else tuple
        return make(spelling for spelling, _ in items), make(detail for _, detail in items)
    if form.kind in ("one", "constant"):
        return "constexpr", 1 if form.kind == "one" else form.value
    return form.spelling, "D" if form.divisibility == 16 else ""


def _bind(function: Any, /, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], list[Any], dict[str, Any]]:
    """The arguments by name; each one's spelling with its class or value; and the keywords that are left."""
    options = {name: value for name, value in kwargs.items() if name not in function.arg_names}
    bound = function.signature.bind(*args, **{name: kwargs[name] for name in kwargs.keys() - options})
    bound.apply_defaults()
    forms = _native.forms_of(function, tuple(bound.arguments.values()))
    return dict(bound.arguments), list(map(_specialization_of, forms)), options


def _spell(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{type(value).__name__}({', '.join(map(_spell, value))})"
    return f"{value!r} {value.cache_key}" if hasattr(value, "cache_key") else repr(value)


def compute_cache_key(kernel_key_cache: object, specialization: Sequence[Any], options: Mapping[str, Any]) -> str:
    """Equal for the launches of one function that share a variant, given what its binder made of them."""
    return f"{_spell(list(specialization))} {sorted(options.items())}"


def pack_arguments(
    function: Any, backend: Backend, keywords: Mapping[str, Any], arguments: Mapping[str, Any]
) -> tuple[Options, dict[str, Any], dict[Any, Any], dict[Any, Any]]:
    """The options, signature, constants and attributes with which `compile` gives a launch's variant."""
    source = ASTSource._of(function, _native.forms_of(function, tuple(arguments.values())))
    return backend.parse_options(keywords), source.signature, source.constants, source.attrs
