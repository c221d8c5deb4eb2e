"""Signals between one gateway process's routes and its coordinator."""

import threading
from dataclasses import dataclass


@dataclass
class Counter:
    count: int = 0


# Set when this process has given the coordinator something to do.
coordinator_woken = threading.Event()
# Counts the jobs that this process's coordinator has ended.
jobs_ended = Counter()
