"""Gives any case real numbers, and a second launch that takes other code but must give the same bits."""

import re
from dataclasses import replace

from .case import Addresses, Array, Descriptor, Twin
from .dtypes import DTYPES
from .positions import NEARLY_INT32_MAX


def misaligned_start(choices, dtype):
    """A number of elements that are no multiple of 16 bytes."""
    return choices.pick(*(size // dtype.bytes for size in (8, 4, 2, 1, 12, 6) if size % dtype.bytes == 0))


def _roughened(argument):
    if isinstance(argument, Descriptor):
        return replace(argument, array=_roughened(argument.array))
    is_real = isinstance(argument, Array) and DTYPES[argument.dtype].is_float and isinstance(argument.fill, tuple)
    return replace(argument, is_rough=True) if is_real else argument


def _moved(case, arguments, choices):
    """The arrays that nothing is promised about, each at some address outside the class of 16."""
    pinned = {each.of for each in case.arguments.values() if isinstance(each, Addresses)}
    is_free = "descriptor" not in case.source
    moved = {}
    for name, array in arguments.items():
        if is_free and isinstance(array, Array) and DTYPES[array.dtype].is_float and name not in pinned:
            dtype = DTYPES[array.dtype]
            moved[name] = replace(array, lead=(misaligned_start(choices, dtype) - array.start) % 16)
    return moved


def with_twin(case, choices):
    # Float atomics land in any order.
    sums_atomically = any(
        DTYPES[array.dtype].is_float and re.search(rf"atomic_add\(.*\b{name}\b", case.source)
        for name, array in case.arrays().items()
    ) or ("atomic_add" in case.source and "pointer_type" in case.source)
    if sums_atomically or not any(DTYPES[array.dtype].is_float for array in case.arrays().values()):
        return case
    rough = {name: _roughened(argument) for name, argument in case.arguments.items()}
    kind = choices.weighted(
        {"plain": 3, "moved": 4, "guards": 2, "checked": 2 * (str(NEARLY_INT32_MAX) not in case.source)}
    )
    if kind == "moved":
        rough |= _moved(case, rough, choices)
    twin = {
        "plain": Twin(plain_abi=not case.options.get("plain_abi")),
        "moved": Twin(_moved(case, rough, choices)),
        "guards": Twin(one_allocation=not case.one_allocation),
        "checked": Twin(is_checked=True),
    }[kind]
    changed = {name: argument for name, argument in rough.items() if argument != case.arguments[name]}
    return replace(case, twins=[twin], rough_arguments=changed)
