"""Set when this process has given the coordinator something to do."""

import threading

wake = threading.Event()
