"""The gateway and all workers as children of this process."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import click

from footpath.cli.processes import SUPERVISED, listen
from footpath.shared.services import SERVICES
from footpath.shared.settings import Settings, read_settings

_DRAIN_SECONDS = 25


class Stack:
    """Starts the processes, and starts again any that dies."""

    def __init__(
        self, listener: socket.socket, variables: dict[str, str], log: IO[bytes] | None
    ) -> None:
        self._listener, self._variables, self._log = listener, variables, log
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def _watch(self) -> None:
        while not self._stopping.is_set():
            for name in ("gateway", *SERVICES):
                if name not in self._children or self._children[name].poll() is not None:
                    self._children[name] = self._spawn(name)
            self._stopping.wait(1)

    def _spawn(self, name: str) -> subprocess.Popen[bytes]:
        is_gateway = name == "gateway"
        return subprocess.Popen(
            [sys.executable, "-Pm", "footpath.cli", *([name] if is_gateway else ["worker", name])],
            env={**os.environ, **self._variables, SUPERVISED: str(self._listener.fileno())},
            pass_fds=[self._listener.fileno()] if is_gateway else [],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
        )

    def stop(self, drain_seconds: float) -> None:
        self._stopping.set()
        self._watcher.join()
        deadline = time.monotonic() + drain_seconds
        try:
            for child in self._children.values():
                child.terminate()
            for child in self._children.values():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(deadline - time.monotonic(), 0))
        finally:
            for child in self._children.values():
                child.kill()
            for child in self._children.values():
                child.communicate()


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _check(settings: Settings) -> None:
    """Meet here, once, any fault that would stop every child."""
    from footpath.shared.celery_app import prepare_queues
    from footpath.shared.runtime import Runtime

    prepare_queues(Runtime(settings).celery, settings)


@contextmanager
def serving(host: str, port: int) -> Iterator[str]:
    settings = read_settings()
    with listen(host, port) as listener:
        _check(settings)
        stack = Stack(listener, {}, None)
        try:
            click.echo(
                f"footpath is at {_url(listener)}, with its data in {settings.local('')}", err=True
            )
            yield _url(listener)
        finally:
            stack.stop(_DRAIN_SECONDS)


@contextmanager
def private_stack() -> Iterator[tuple[str, str]]:
    """(URL, admin key) of a stack that shares only the broker, under its own names."""
    with (
        tempfile.TemporaryDirectory(prefix="footpath-") as folder,
        listen("127.0.0.1", 0) as listener,
    ):
        own = {"data_dir": folder, "queue_prefix": f"footpath-{secrets.token_hex(8)}:"}
        settings = read_settings(**own, database_url=None, store_url=None)
        variables = {
            f"FOOTPATH_{name.upper()}": own.get(name, "")
            for name in (*own, "database_url", "store_url")
        }
        with Path(folder, "log").open("wb") as log:
            stack = Stack(listener, variables, log)
            try:
                yield _url(listener), _admin_key(settings)
            finally:
                with _uninterrupted():
                    stack.stop(0)
                    _forget_queues(settings)


def _admin_key(settings: Settings) -> str:
    from footpath.gateway.keys import create_key
    from footpath.shared.celery_app import check_broker, create_celery
    from footpath.shared.database import open_database
    from footpath.shared.schemas import KeyRequest

    if settings.broker_url:
        check_broker(create_celery(settings))
    return create_key(open_database(settings), KeyRequest(scope="admin")).key


def _forget_queues(settings: Settings) -> None:
    if not settings.broker_url:
        return
    import redis

    url = settings.broker_url.replace("redis+socket://", "unix://")
    with (
        suppress(redis.RedisError, ValueError),
        redis.Redis.from_url(url, socket_timeout=3) as server,
    ):
        for key in server.scan_iter(f"{settings.queue_prefix}*", 1000):
            server.delete(key)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not cut the clean-up short."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
