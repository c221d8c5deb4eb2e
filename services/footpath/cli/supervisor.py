"""The gateway and all workers as children of this process."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from footpath.cli.processes import SUPERVISED
from footpath.shared.tasks.services import SERVICES

_CHECK_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 30
# A child that lived this long had started properly, so its earlier deaths no longer delay it.
_HEALTHY_SECONDS = 20
_MOST_KILLS = 3
_LOG_LINES_SHOWN = 16


@dataclass
class _Child:
    name: str
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    start_again_at: float = 0
    deaths: int = 0
    quick_deaths: int = 0


class Supervisor:
    """Starts the processes, and starts again any that dies.

    With a `log_folder`, each writes to a file there. With `on_failure`, one that exits by itself or
    keeps being killed is not started again, and that function is called with the cause.
    """

    def __init__(
        self,
        listener: socket.socket,
        variables: dict[str, str],
        log_folder: Path | None = None,
        on_failure: Callable[[str], None] | None = None,
    ) -> None:
        self._listener, self._variables = listener, variables
        self._log_folder, self._on_failure = log_folder, on_failure
        self._children = [_Child(name) for name in ("gateway", *SERVICES)]
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        while not self._stopping.is_set():
            for child in self._children:
                if child.process and (code := child.process.poll()) is not None:
                    child.process.communicate()
                    child.process, child.deaths = None, child.deaths + 1
                    if self._on_failure and (code > 0 or child.deaths >= _MOST_KILLS):
                        self._on_failure(self._cause_of_death(child, code))
                        return
                    _schedule_restart(child)
                if not child.process and time.monotonic() >= child.start_again_at:
                    child.process, child.started_at = self._spawn(child.name), time.monotonic()
            self._stopping.wait(_CHECK_SECONDS)

    def _spawn(self, name: str) -> subprocess.Popen[bytes]:
        is_gateway = name == "gateway"
        arguments = [name] if is_gateway else ["worker", name]
        with ExitStack() as opened:
            log = None
            if self._log_folder:
                log = opened.enter_context((self._log_folder / f"{name}.log").open("wb"))
            return subprocess.Popen(
                [sys.executable, "-Pm", "footpath.cli", *arguments],
                env={**os.environ, **self._variables, SUPERVISED: str(self._listener.fileno())},
                pass_fds=[self._listener.fileno()] if is_gateway else [],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def _cause_of_death(self, child: _Child, code: int) -> str:
        who = "The gateway" if child.name == "gateway" else f"The {child.name} worker"
        if code <= 0:
            how = signal.Signals(-code).name if code else "SIGTERM"
            hint = " The machine may be short of memory." if how == "SIGKILL" else ""
            return f"{who} was killed {child.deaths} times, lately by {how}.{hint}"
        log = self._log_folder and self._log_folder / f"{child.name}.log"
        last_words = _last_words(log.read_text(errors="replace")) if log else []
        return "\n".join([f"{who} stopped with exit code {code}.", *last_words])

    def stop(self, drain_seconds: float) -> None:
        self._stopping.set()
        self._watcher.join()
        processes = [child.process for child in self._children if child.process]
        deadline = time.monotonic() + drain_seconds
        try:
            for process in processes:
                process.terminate()
            for process in processes:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(max(deadline - time.monotonic(), 0))
        finally:
            for process in processes:
                process.kill()
            for process in processes:
                process.communicate()


def _schedule_restart(child: _Child) -> None:
    """Wait twice as long each time that a child dies soon after it started."""
    now = time.monotonic()
    was_healthy = now - child.started_at > _HEALTHY_SECONDS
    child.quick_deaths = 0 if was_healthy else child.quick_deaths + 1
    child.start_again_at = now + min(
        0.25 * 2 ** min(child.quick_deaths, 10), _LONGEST_PAUSE_SECONDS
    )


def _last_words(log: str) -> list[str]:
    """Return a log's last lines, without routine entries or the frames of a traceback."""
    log = re.sub(r"(?m)^Traceback .*\n(?:  .*\n)*", "", log)
    lines = [line for line in log.splitlines() if line.strip() and '"level": "INFO"' not in line]
    return lines[-_LOG_LINES_SHOWN:]
