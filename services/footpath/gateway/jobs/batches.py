"""Dividing work among tasks of a bounded size."""

from collections.abc import Callable, Iterable


def in_batches[Item](
    items: Iterable[Item], size_of: Callable[[Item], float], limit: int
) -> list[list[Item]]:
    """Group the items, in order, into batches within the limit. A larger item stands alone."""
    batches: list[list[Item]] = []
    total = 0.0
    for item in items:
        if not batches or total + size_of(item) > limit:
            batches.append([])
            total = 0
        batches[-1].append(item)
        total += size_of(item)
    return batches
