"""`triton._utils`: addressing the leaves of nested arguments by their tuples of indices."""

from collections.abc import Callable
from typing import Any


def get_iterable_path(iterable: Any, path: tuple[int, ...]) -> Any:
    for index in path:
        iterable = iterable[index]
    return iterable


def find_paths_if(iterable: object, pred: Callable[[tuple[int, ...], Any], bool]) -> list[tuple[int, ...]]:
    def search(item: object, path: tuple[int, ...]) -> list[tuple[int, ...]]:
        if isinstance(item, list | tuple):
            return [found for index, inner in enumerate(item) for found in search(inner, (*path, index))]
        return [path] if pred(path, item) else []

    return search(iterable, ())


def is_power_of_two(x: int) -> bool:
    return x & (x - 1) == 0
