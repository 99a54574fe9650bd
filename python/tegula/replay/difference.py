"""Whether two runs of a launch left the same results."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tegula.replay.memory import CHUNK, Memory, bits_of, dtype_of
from tegula.replay.recording import Array, Launch, is_float
from tegula.runtime._arguments import size_of

# Right compilers differ in their order of sums and in their last bits. These allow a few such roundings.
_TOLERANCES = {"fp64": 1e-9, "fp32": 1e-4, "fp16": 4e-3, "bf16": 3e-2, "fp8e4nv": 0.13, "fp8e4b8": 0.13}
_WIDEST_TOLERANCE, _TF32_TOLERANCE = 0.26, 4e-3

Results = Mapping[int, Any]  # The blocks that a run changed, by their numbers.


class Difference(NamedTuple):
    written: int = 0  # The elements that either run changed, and left finite.
    wrong: int = 0
    error: float = 0.0  # The largest, as a share of the element's size plus that of a typical one.
    array: str = ""


def _tolerance(launch: Launch, element: str) -> float:
    """A result may have passed through the narrowest type that the launch has, short of the 8-bit ones."""
    elements = {element, *(array.element for array in launch.arrays if size_of(array.element) > 1)}
    tolerance = max(_TOLERANCES.get(each, _WIDEST_TOLERANCE) for each in elements if is_float(each))
    return max(tolerance, _TF32_TOLERANCE) if launch.has_dot and element != "fp64" else tolerance


def difference(launch: Launch, memory: Memory, ours: Results, theirs: Results) -> Difference:
    parts = []
    for number in sorted({*ours, *theirs}):
        initial = memory.initial(number)
        for array, region in memory.regions(number):
            versions = initial, ours.get(number, initial), theirs.get(number, initial)
            chunks = [bits_of(version[region], array.element).split(CHUNK) for version in versions]
            parts += [_of_chunk(launch, array, *chunk) for chunk in zip(*chunks, strict=True)]
    worst = max(parts, key=lambda part: (part.wrong > 0, part.error), default=Difference())
    return worst._replace(written=sum(part.written for part in parts), wrong=sum(part.wrong for part in parts))


def _of_chunk(launch: Launch, array: Array, initial: Any, ours: Any, theirs: Any) -> Difference:
    written = (ours != initial) | (theirs != initial)
    ours, theirs = ours[written], theirs[written]
    is_unequal = ours != theirs
    if not is_float(array.element):
        return Difference(len(ours), int(is_unequal.sum()), math.inf if is_unequal.any() else 0.0, array.name)
    ours, theirs = (bits.view(dtype_of(array.element)).double() for bits in (ours, theirs))
    sizes = theirs[theirs.isfinite()].abs()
    # The median, since a few huge fill values must not excuse the rest.
    typical = float(sizes[sizes > 0].median()) if sizes.any() else 0.0
    errors = ((ours - theirs).abs() / (theirs.abs() + typical)).nan_to_num(math.inf, math.inf)
    errors[(ours == theirs) | (ours.isnan() & theirs.isnan())] = 0
    wrong = int((errors > _tolerance(launch, array.element)).sum())
    return Difference(len(sizes), wrong, float(errors.max()) if len(errors) else 0.0, array.name)
