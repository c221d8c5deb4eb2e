"""Threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import polars as pl


def thread_count() -> int:
    """Return FOOTPATH_THREADS, or else polars' count, which obeys a container's CPU limit."""
    return int(os.environ.get("FOOTPATH_THREADS") or pl.thread_pool_size())


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    items = list(items)
    if len(items) < 2 or thread_count() < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))
