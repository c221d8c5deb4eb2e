"""Signals between a gateway's routes and its coordinator."""

import threading
from dataclasses import dataclass


@dataclass
class Tally:
    count: int = 0


# Set when this process has given the coordinator something to do.
wake = threading.Event()
# The jobs that this process's coordinator has ended.
ended = Tally()
