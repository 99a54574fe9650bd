"""What compiled code has read from outside the kernel, and whether it would read the same now.

A variable, an attribute or a dict's item is observed directly. For the result of Python code, all that the code can
reach is observed. That is more than it reads, so when some of it changes the code is asked again, and only another
answer makes the kernel stale.
"""

import enum
import functools
import inspect
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from tegula import _native
from tegula.language._bridge import apply_operator, call_foreign, constexpr
from tegula.runtime._constants import Fingerprint, goes_by_identity, pin
from tegula.runtime._mentions import codes_in
from tegula.runtime._observations import (
    ABSENT,
    CONTAINERS,
    NEVER,
    Observation,
    Place,
    is_native,
    is_plain,
    is_tensor,
    observe,
    observe_array,
)
from tegula.runtime._reach import Reach, fixed_parts_of, observe_variable, package_of

# Past this many comparisons, asking the code again at each launch is taken to be cheaper.
_MOST_COMPARISONS = 4096
_BYTES_PER_COMPARISON = 64

_editing = threading.RLock()  # Of any ledger. No code of the user's runs under it.
os.register_at_fork(before=_editing.acquire, after_in_parent=_editing.release, after_in_child=_editing.release)


@dataclass
class _Question:
    """Python code that a kernel ran, and its answer."""

    operation: Callable[..., object]
    operands: tuple[Any, ...]
    answer: object
    is_repeatable: bool  # Not if it used the compilation.
    packages: set[str]  # Those of the jit functions.
    covered: dict[int, object] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)

    @property
    def key(self) -> Hashable:
        # An object that has since been pinned must be watched in full.
        return self.operation, _key_of(self.operands), frozenset(self.covered)

    def reach(self) -> Reach:
        reach = Reach(self.packages)
        if self.operation is getattr:
            reach.name(self.operands[1:2])
            reach.meet(self.operands[0])
        elif self.operation is apply_operator:
            reach.is_reflective = self.operands[0] != "not"
            reach.meet(tuple(self.operands[1]))
        else:
            function, positional, named = self.operands
            if type(called := function.func if type(function) is functools.partial else function) is FunctionType:
                reach.packages.add(package_of(called))
            reach.meet(function)
            reach.finish()
            reach.is_reflective |= not reach.functions and function is not isinstance
            reach.meet((*positional, *named.values()))
        reach.finish()
        return reach

    def observe(self, reach: Reach) -> list[Observation]:
        """Returns all that it has observed, even if it then relies on asking again."""
        tensors = [array for array in reach.arrays if is_tensor(array)]
        buffers = [array for array in reach.arrays if not is_tensor(array)]
        size = reach.size + sum(memoryview(buffer).nbytes for buffer in buffers) // _BYTES_PER_COMPARISON
        # Of a tensor on a GPU the version must do: to read its memory would wait for the GPU.
        is_hidden = reach.has_hidden_state or any(tensor.is_cpu for tensor in tensors)
        if (is_hidden or size > _MOST_COMPARISONS) and self.has_same_answer():
            self.observations = [NEVER]
            return reach.observations
        found = reach.observations + [found for array in reach.arrays for found in observe_array(array)]
        if self.is_repeatable:  # Or else a count of calls would make the kernel stale at every compilation.
            found += reach.counters
        self.observations = list(_beyond(self.covered, found))
        return found

    def has_same_answer(self) -> bool:
        with suppress(Exception):  # Compiling again reports it.
            return self.is_repeatable and _is_same(self.operation(*self.operands), self.answer)
        return False

    def still_stands(self) -> bool:
        if _native.all_hold(self.observations):
            return True
        if self.observations[0] is NEVER:
            return self.has_same_answer()
        changed = {found.address for found in self.observations if not found.holds()}
        self.observe(reach := self.reach())
        # Code that numbers its own calls never answers alike, and no compilation could satisfy it.
        if not self.has_same_answer() and changed - {found.address for found in reach.counters if not found.holds()}:
            self.observations = [NEVER]
            return False
        # The rest the code changes itself, as it would a log of its calls.
        self.observations = [found for found in self.observations if found is NEVER or found.holds()]
        return True


class Reads:
    """Those of one compilation. The native host reports them as they happen, and calls `finish` at the end."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self.questions: list[_Question] = []
        self._packages: set[str] = set()
        self._asked: list[_Question] = []
        self._taken: list[object] = []  # Values that the front end has copied into its own.
        self._compared: list[Iterable[object]] = []

    def variable(self, jit_function: Any, name: str) -> object:
        """The value of a name that is not set in the function."""
        self._packages.add(package_of(jit_function))
        observation = observe_variable(jit_function.fn, name)
        if is_plain(observation.value) and _is_local(jit_function.fn.__code__, name):
            raise UnboundLocalError(
                f"'{name}' has no value here; the function assigns to it, so it is not the global of that name"
            )
        if observation.value is not ABSENT:
            self.observations.append(observation)
            self._taken.append(observation.value)
        return observation.value

    def default(self, jit_function: Any, name: str) -> object:
        value = inspect.signature(jit_function.fn).parameters[name].default
        self.observations += [
            observe(Place.ATTRIBUTE, jit_function.fn, key) for key in ("__defaults__", "__kwdefaults__")
        ]
        self._taken.append(value)
        return value

    def asked(self, operation: Any, operands: tuple[Any, ...], answer: object, is_repeatable: bool) -> None:
        """`operation` is `getattr`, `call_foreign` or `apply_operator`."""
        self._asked.append(_Question(operation, operands, answer, is_repeatable, self._packages))
        self._taken.append(answer)
        if operation is not getattr:
            self._compared.append([*operands[1], *(operands[2].values() if operation is call_foreign else ())])

    def compared(self, first: object, second: object) -> None:
        self._compared.append((first, second))

    def finish(self, constants: list[object]) -> None:
        """`constants` are the kernel's arguments, whose contents have already chosen the variant."""
        constants = list(_objects_in(constants))
        covered = {address: part for constant in constants for address, part in Fingerprint(constant).covered.items()}
        seen = self.observations + list(_copied_from((*constants, *self._taken)))
        direct = list(seen)
        for question in {question.key: question for question in self._asked}.values():
            if (observations := _observe_directly(question)) is not None:
                direct += observations
                seen += observations
                continue
            reach, question.covered = question.reach(), covered
            seen += question.observe(reach)
            direct += reach.variables
            if question.observations:
                self.questions.append(question)
        self.observations = list(_beyond(covered, direct))
        if covered and self._pin_what_can_be_told_apart(covered, seen):
            self.observations.append(NEVER)  # This variant stands for equal objects too, and may be wrong for them.

    def _pin_what_can_be_told_apart(self, covered: dict[int, object], seen: list[Observation]) -> bool:
        """The kernel may have compared an argument with another object by identity. Returns whether one is pinned."""
        kinds = {type(part) for part in covered.values()} - {*CONTAINERS, constexpr}
        outside = _leaves_of(found.value for found in seen if id(found.owner) not in covered)
        noticed = [item for item in outside if id(item) in covered or type(item) in kinds]
        for operands in self._compared:
            parts = [item for item in _leaves_of(operands) if id(item) in covered and type(item) in kinds]
            keys = [Fingerprint(part).key for part in parts] if len(parts) > 1 else []
            noticed += [part for part, key in zip(parts, keys, strict=False) if keys.count(key) > 1]
        for item in noticed:
            if not goes_by_identity(item):
                pin(item)
        return any(id(item) in covered for item in noticed)


class Ledger:
    """The reads of all of a kernel's variants. Each launch tests `observations`."""

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self._listed: set[Hashable] = set()
        self._direct: dict[Hashable, Observation] = {}
        self._questions: dict[Hashable, _Question] = {}

    def add(self, reads: Reads) -> None:
        questions = {question.key: question for question in reads.questions}
        with _editing:
            for observation in reads.observations:
                self._direct.setdefault(observation.address, observation)
            self._list(reads.observations, self.observations)
            for key, question in questions.items():
                self._list(self._questions.setdefault(key, question).observations, self.observations)

    def change_matters(self) -> bool:
        if not _native.all_hold(list(self._direct.values())):
            return True
        earlier = [(question, question.observations) for question in list(self._questions.values())]
        if not all(question.still_stands() for question, _ in earlier):
            return True
        if any(question.observations is not observations for question, observations in earlier):
            with _editing:
                self._listed.clear()
                current: list[Observation] = []
                self._list(self._direct.values(), current)
                for question in self._questions.values():
                    self._list(question.observations, current)
                self.observations[:] = current
        return False

    def _list(self, observations: Iterable[Observation], listed: list[Observation]) -> None:
        for observation in observations:
            if observation.address not in self._listed:
                self._listed.add(observation.address)
                listed.append(observation)


def _observe_directly(question: _Question) -> list[Observation] | None:
    """None if the answer does not simply lie in one place."""
    if question.operation is getattr:
        owner, name, _ = question.operands
        kind, answer = type(owner), question.answer
        if is_plain(owner) or (issubclass(kind, enum.Enum) and name in ("name", "value")):
            return []
        if is_native(kind) and not kind.__dictoffset__ and callable(answer):
            return []
        found = observe(Place.ATTRIBUTE, owner, name)
        hook = "__getattr__" if found.value is ABSENT else "__getattribute__"
        if isinstance(observe(Place.ATTRIBUTE, owner, hook).value, FunctionType):
            return None
        is_bound = callable(found.value) and any(part is owner for part in fixed_parts_of(answer))
        return [found] if found.holds() and (is_bound or found._replace(value=answer).holds()) else None
    if question.operation is call_foreign:
        function, positional, _ = question.operands
        is_of_dict = type(function) is BuiltinFunctionType and type(function.__self__) is dict
        if is_of_dict and function.__name__ in ("__getitem__", "get") and type(positional[0]) in (str, int):
            return [observe(Place.ITEM, function.__self__, positional[0])]
    return None


def _copied_from(values: Iterable[object]) -> Iterator[Observation]:
    """The places in lists, wrappers and aggregates, whose contents the front end takes at once."""
    met: set[int] = set()
    pending: list[Any] = list(values)
    for value in pending:
        kind = type(value)
        if id(value) in met:
            continue
        met.add(id(value))
        fields = ("value",) if issubclass(kind, constexpr) else getattr(kind, "__aggregate_fields__", ())
        found = [observe(Place.ATTRIBUTE, value, name) for name in fields]
        found += [observe(Place.ITEMS, value)] if issubclass(kind, list) else []
        pending += value if issubclass(kind, tuple) else [observation.value for observation in found]
        yield from found


def _objects_in(constant: Any) -> Iterator[object]:
    """A launch looks into sequences and wrappers itself, and takes a fingerprint of each object that it finds."""
    if issubclass(type(constant), (tuple, list, constexpr)):
        for item in [constant.value] if isinstance(constant, constexpr) else constant:
            yield from _objects_in(item)
    elif not is_plain(constant):
        yield constant


def _beyond(covered: dict[int, object], observations: Iterable[Observation]) -> Iterator[Observation]:
    """Leaves out the state of objects that chose the variant, but not what they inherit."""
    for found in observations:
        if id(found.owner) not in covered:
            yield found
        elif found.place is Place.ATTRIBUTE and not is_native(type(found.owner)):
            yield observe(Place.ATTRIBUTE, type(found.owner), found.key)


def _leaves_of(values: Iterable[object]) -> list[object]:
    leaves = list(values)
    for value in leaves:
        leaves += fixed_parts_of(value)
    return [leaf for leaf in leaves if not is_plain(leaf) and not isinstance(leaf, (tuple, ModuleType))]


def _key_of(value: Any) -> Hashable:
    """Equal for operands that are interchangeable, for as long as they live."""
    kind: Any = type(value)
    if is_plain(value):
        return kind, repr(value)
    if kind in (tuple, list):
        return kind, *map(_key_of, value)
    if kind is dict and not value:
        return kind
    return id(value)


def _is_same(a: Any, b: Any) -> bool:
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if is_plain(a):
        return repr(a) == repr(b)
    if issubclass(kind, constexpr):
        return _is_same(a.value, b.value)
    if issubclass(kind, (tuple, list)):
        return len(a) == len(b) and all(map(_is_same, a, b))
    return is_native(kind) and kind.__hash__ is not None and a == b


def _is_local(code: CodeType, name: str) -> bool:
    if name not in code.co_varnames + code.co_cellvars:
        return False
    return all(name not in part.co_names for part in (code, *codes_in(code)))
