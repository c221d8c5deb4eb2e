"""A whole deployment on this machine: one that serves, or a private one for a single run."""

import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
lazy import redis

from footpath.cli.processes import listen
from footpath.cli.supervisor import Supervisor
from footpath.shared.errors import UnavailableError
from footpath.shared.settings import Settings, read_settings
lazy from footpath.gateway.access.keys import create_key
lazy from footpath.gateway.migrations.upgrade import open_database
lazy from footpath.shared.runtime import Runtime
lazy from footpath.shared.schemas.api import KeyRequest
lazy from footpath.shared.tasks.celery_app import check_broker, create_celery, prepare_queues

_DRAIN_SECONDS = 25


class _StackFailed(BaseException):
    """Like KeyboardInterrupt, this passes through the client's retries."""


class _Alarm:
    """Lets the supervisor's thread stop the main one, which may be waiting for a dead child."""

    def __init__(self) -> None:
        self._cause, self._is_armed = "", False

    def ring(self, cause: str) -> None:
        self._cause = cause
        if self._is_armed:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def _raise_if_rung(self, *_: object) -> None:
        if self._is_armed and self._cause:
            self._is_armed = False
            raise _StackFailed

    @contextmanager
    def armed(self) -> Iterator[None]:
        signal.signal(signal.SIGUSR1, self._raise_if_rung)
        try:
            self._is_armed = True
            self._raise_if_rung()
            yield
        except _StackFailed:
            raise UnavailableError(self._cause) from None
        finally:
            self._is_armed = False


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _check(settings: Settings) -> None:
    """Meet here, once, any fault that would stop every child."""
    prepare_queues(Runtime(settings, open_database(settings)).celery, settings)


@contextmanager
def serving(host: str, port: int) -> Iterator[str]:
    settings = read_settings()
    with listen(host, port) as listener:
        _check(settings)
        supervisor = Supervisor(listener, {})
        try:
            click.echo(
                f"footpath is at {_url(listener)}, with its data in {settings.local('')}", err=True
            )
            yield _url(listener)
        finally:
            supervisor.stop(_DRAIN_SECONDS)


@contextmanager
def private_stack(data: Path | None = None) -> Iterator[tuple[str, str]]:
    """Yield the URL and an admin key of a new stack, which shares nothing but the broker.

    Its data is deleted afterwards, unless it is given a folder for that.
    """
    with (
        tempfile.TemporaryDirectory(prefix="footpath-") as folder,
        listen("127.0.0.1", 0) as listener,
    ):
        own = {"data_dir": str(data or folder), "queue_prefix": f"footpath-{secrets.token_hex(8)}:"}
        settings = read_settings(**own, database_url=None, store_url=None)
        variables = {
            f"FOOTPATH_{name.upper()}": own.get(name, "")
            for name in (*own, "database_url", "store_url")
        }
        alarm = _Alarm()
        supervisor = Supervisor(listener, variables, Path(folder), alarm.ring)
        try:
            key = _admin_key(settings)
            with alarm.armed():
                yield _url(listener), key
        finally:
            with _uninterrupted():
                supervisor.stop(0)
                _forget_queues(settings)


def _admin_key(settings: Settings) -> str:
    if settings.broker_url:
        check_broker(create_celery(settings))
    return create_key(open_database(settings), KeyRequest(scope="admin")).key


def _forget_queues(settings: Settings) -> None:
    if not settings.broker_url:
        return
    url = settings.broker_url.replace("redis+socket://", "unix://")
    with (
        suppress(redis.RedisError, ValueError),
        redis.Redis.from_url(url, socket_timeout=3) as server,
    ):
        for key in server.scan_iter(f"{settings.queue_prefix}*", 1000):
            server.delete(key)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C in the block, so that a second one cannot cut the clean-up short."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
