"""Consecutive items in groups of a limited total size."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def group_by_size(sized: Iterable[tuple[Item, int]], limit: int) -> Iterator[list[Item]]:
    """Groups whose sizes sum to `limit` at most. A larger item is a group by itself."""
    group: list[Item] = []
    total = 0
    for item, size in sized:
        if group and total + size > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group
