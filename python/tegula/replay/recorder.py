"""Listens to the launches of this process, and keeps the first of each distinct kind."""

import functools
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress

from tegula import _native, knobs
from tegula._devices.places import torch_with_cuda
from tegula.compiler.compiler import LazyDict
from tegula.replay import listening, sampling
from tegula.replay.recording import Launch, Recording, Unrecordable
from tegula.replay.variant import Variant

# Seeds and step counters make every launch distinct. Further ones on like arrays count as the last of these.
_MOST_INTEGER_SETS = 8


def start(folder: str) -> None:
    listening.listen(_Recorder(Recording(folder)))


class _Recorder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._keys: dict[Hashable, dict[Hashable, str]] = defaultdict(dict)  # By all but the integers, then by those.
        self._variant_of = functools.cache(Variant)
        self._kept: set[str] = set()
        # By function, then by variant: those since its last real launch, each with its arrays' layout.
        self._trials: dict[str, dict[str, tuple[Hashable, Launch]]] = defaultdict(dict)
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)  # Another thread may have held it.

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __call__(self, details: LazyDict) -> None:
        kernel, grid, _, values = details._launch
        if 0 in grid:
            return
        note = self._note_trial if listening.is_tuning() else self._note
        try:
            with self._lock:
                note(self._variant_of(kernel), tuple(grid), values)
        except OSError as error:
            knobs.runtime.launch_enter_hook.remove(self)
            print(f"tegula: the recording ends here: {error}", file=sys.stderr)

    def _note_trial(self, variant: Variant, grid: tuple[int, ...], values: Sequence[object]) -> None:
        trials = self._trials[variant.function_name]
        if variant.identity not in trials:
            with suppress(Exception):  # The real launch will fail alike, and say why.
                launch, arguments = variant.launch_on(grid), variant.by_name(values)
                arrays = [leaf for leaf in variant.leaves(arguments) if isinstance(leaf, sampling.Live)]
                variant.add_call(launch, arguments, arrays)
                trials[variant.identity] = _layout(arrays), launch

    def _note(self, variant: Variant, grid: tuple[int, ...], values: Sequence[object]) -> None:
        trials = self._trials.pop(variant.function_name, {})
        trials.pop(variant.identity, None)
        launch = variant.launch_on(grid)
        arrays: list[sampling.Live] = []
        integers: list[object] = []
        try:
            arguments = variant.by_name(values)
            for leaf in variant.leaves(arguments):
                if isinstance(leaf, sampling.Live):
                    arrays.append(leaf)
                elif not isinstance(leaf, float):
                    integers.append(leaf)
        except Exception as error:  # The program goes on, whatever becomes of its recording.
            launch.refusal = _reason(error)

        key = self._key((launch.variant, grid, sampling.outline(arrays)), tuple(integers))
        self._recording.tally(key)
        if key in self._kept:
            return
        if not launch.is_on_host and (torch := torch_with_cuda()) and torch.cuda.is_current_stream_capturing():
            launch.refusal = "it was launched only into a CUDA graph"
            if not self._recording.has(key):
                self._recording.add(key, launch)
            return
        self._kept.add(key)
        try:
            if not launch.refusal:
                variant.add_call(launch, arguments, arrays)
                variant.add_memory(launch, arrays)
                launch.rivals = [rival for layout, rival in trials.values() if layout == _layout(arrays)]
        except Exception as error:
            launch.refusal = _reason(error)
        self._recording.add(key, launch)

    def _key(self, outline: Hashable, integers: Hashable) -> str:
        """The same in every process."""
        keys = self._keys[outline]
        if integers not in keys and len(keys) < _MOST_INTEGER_SETS:
            keys[integers] = _native.sha256(repr((outline, integers)))[:24]
        return keys.get(integers) or next(reversed(keys.values()))


def _layout(arrays: Sequence[sampling.Live]) -> Hashable:
    """Trials may run on copies, so this leaves out where the arrays are."""
    return tuple((array.name, array.element, array.shape, array.strides) for array in arrays)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, Unrecordable) else f"{type(error).__name__}: {error}"
