"""Things of different sizes, grouped in their order into loads of a limited size."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def group_by_size(sized: Iterable[tuple[Item, int]], limit: int) -> Iterator[list[Item]]:
    """Groups whose sizes sum to `limit` at most; a larger item goes alone."""
    load: list[Item] = []
    filled = 0
    for item, size in sized:
        if load and filled + size > limit:
            yield load
            load, filled = [], 0
        load.append(item)
        filled += size
    if load:
        yield load
