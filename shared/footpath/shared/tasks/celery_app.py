"""The Celery app: one queue a service, on Redis or on Kombu's SQLite transport."""

import fcntl
import sqlite3
import ssl
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from kombu.exceptions import KombuError

from footpath.shared.errors import InputError, UnavailableError
from footpath.shared.settings import Settings
from footpath.shared.tasks.services import SERVICES
lazy from footpath.shared.tasks.sqlite_queue import transport_options


def create_celery(settings: Settings) -> Celery:
    app = Celery("footpath")
    url, options = _redis(settings) if settings.broker_url else _sqlite(settings)
    app.conf.update(
        broker_url=url,
        broker_transport_options=options,
        # Kombu checks no certificate unless it is asked to. Options in the URL take precedence.
        broker_use_ssl=url.startswith("rediss://") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=True,
        # The coordinator sends a task again until a worker claims it.
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
    )
    return app


def _redis_address(url: str) -> str:
    """Return the URL without its user, password and options, for showing in a message."""
    refusal = InputError(
        "FOOTPATH_BROKER_URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS. "
        "Write any / ? # [ ] or ; in the password in percent-encoding, such as %2F for /."
    )
    try:
        parts = urlsplit(url)
        port = f":{parts.port}" if parts.port else ""
    except ValueError:
        raise refusal from None
    # One of those signs cuts the URL in the wrong place, and puts the password where it is shown.
    is_cut_wrongly = ";" in url or "@" in parts.path + parts.query + parts.fragment
    if is_cut_wrongly or not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise refusal
    return f"{parts.scheme}://{parts.hostname or ''}{port}{parts.path}"


def _redis(settings: Settings) -> tuple[str, dict[str, Any]]:
    url = settings.broker_url or ""
    _redis_address(url)
    timeouts = {"socket_timeout": 5, "socket_connect_timeout": 3, "max_retries": 0}
    # Leases bring lost tasks back, so Redis need not track them. If it did, an acknowledgement that
    # failed during an outage would hold one of the worker's slots for ever.
    return url, {"global_keyprefix": settings.queue_prefix, "ack_emulation": False, **timeouts}


def _sqlite(settings: Settings) -> tuple[str, dict[str, Any]]:
    return f"sqla+sqlite:///{settings.local('queue.db')}", transport_options()


def check_broker(app: Celery) -> None:
    """Raise UnavailableError unless Redis answers."""
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except (KombuError, OSError, ValueError) as error:
        address = _redis_address(app.conf.broker_url)
        raise UnavailableError(
            f"Cannot reach the broker at {address} (FOOTPATH_BROKER_URL): {error}"
        ) from None


def prepare_queues(app: Celery, settings: Settings) -> None:
    """Check the broker, and make the SQLite queues, which Kombu cannot do from two processes."""
    if settings.broker_url:
        check_broker(app)
        return
    with settings.local("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(sqlite3.connect(settings.local("queue.db"), timeout=60)) as database:
            database.execute("PRAGMA journal_mode=WAL")
        with app.connection_for_write() as connection:
            for name in SERVICES:
                connection.default_channel.queue_declare(name)


def forget_delivered(settings: Settings) -> None:
    """Delete the delivered messages, which Kombu's SQLite transport only hides."""
    if not settings.broker_url:
        with closing(sqlite3.connect(settings.local("queue.db"), timeout=60)) as database, database:
            database.execute("DELETE FROM kombu_message WHERE NOT visible")
