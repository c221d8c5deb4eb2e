import operator
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil

missed = []


def timed(function, repeats=3):
    """(the least seconds, the last result)"""
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - began)
    return best, result


def allocated(function):
    """The peak bytes that Python and numpy hold during a call."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@contextmanager
def watching(processes):
    """Seconds, and the largest resident memory, in MiB, that any one of the processes reached."""
    found, done = SimpleNamespace(mib=0), threading.Event()

    def watch():
        while True:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    found.mib = max(found.mib, process.memory_info().rss / 2**20)
            if done.wait(0.05):
                return

    watcher, began = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        yield found
    finally:
        found.seconds = time.perf_counter() - began
        done.set()
        watcher.join()


def target(name, value, relation, bound):
    holds = {">=": operator.ge, "<=": operator.le}[relation](value, bound)
    print(
        f"  {'ok    ' if holds else 'MISSED'} {name}: {value:.4g} (target {relation} {bound})",
        flush=True,
    )
    if not holds:
        missed.append(name)
