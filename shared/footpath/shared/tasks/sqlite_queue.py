"""Kombu's SQLite transport, which the embedded default uses in place of Redis."""

import sqlite3
import threading
from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy

_POLL_SECONDS = 0.05
_ANY_MESSAGE = """
    SELECT 1 FROM kombu_message m JOIN kombu_queue q ON q.id = m.queue_id
    WHERE q.name = ? AND m.visible LIMIT 1
"""


class _Connection(sqlite3.Connection):
    """A message that a power cut loses is sent again, so commits need not wait for the disk."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute("PRAGMA synchronous=NORMAL")


class _Channel(sqlalchemy.Channel):
    """Looks for a message with one plain query before Kombu's own.

    That one takes the write lock and goes through the ORM, which keeps an idle worker busy.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._own = threading.local()

    def _get(self, queue: str) -> Any:
        if not hasattr(self._own, "connection"):
            self._own.connection = sqlite3.connect(self.session.bind.url.database, timeout=60)
        if not self._own.connection.execute(_ANY_MESSAGE, [queue]).fetchall():
            raise Empty
        return super()._get(queue)


def transport_options() -> dict[str, Any]:
    """Set the transport up, and return its options."""
    # The transport hands its options to SQLAlchemy, so these two cannot be among them.
    sqlalchemy.Transport.polling_interval = _POLL_SECONDS
    sqlalchemy.Transport.Channel = _Channel
    return {"connect_args": {"timeout": 60, "factory": _Connection}}
