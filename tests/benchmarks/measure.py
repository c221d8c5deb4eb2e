import operator
import subprocess
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil

from tests.support.deployment import FOOTPATH, environment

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


def measured(function, processes, repeats=5):
    """The quickest run's seconds and memory. It repeats only while that takes under five seconds."""
    runs = []
    while len(runs) < repeats and sum(run.seconds for run in runs) < 5:
        with watching(processes) as used:
            function()
        runs.append(used)
    return min(runs, key=lambda run: run.seconds)


def measured_command(*arguments):
    """Seconds, and the memory of the largest process that the footpath command started."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    processes = []
    with watching(processes) as used:
        command = psutil.Popen([FOOTPATH, *map(str, arguments)], env=environment(), **quiet)
        processes.append(command)
        command.stderr.readline()
        processes += command.children(recursive=True)
        assert command.wait() == 0, command.stderr.read()
    return used


def show_growth(table):
    """Rows of measurements, whose last two are of inputs ten times apart. The worst comes first."""
    growth = {name: row[-1].seconds / row[-2].seconds for name, row in table.items()}
    for name in sorted(table, key=growth.get, reverse=True):
        cells = "".join(f"{used.seconds:9.3f} ({used.mib:4.0f})" for used in table[name])
        print(f"  {name:36}{cells}{growth[name]:7.1f}x", flush=True)
    target("worst growth in time for ten times the input", max(growth.values()), "<=", 12)
    memory = max(row[-1].mib / row[-2].mib for row in table.values())
    target("worst growth in memory for ten times the input", memory, "<=", 12)
