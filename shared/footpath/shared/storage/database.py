"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import fcntl
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from footpath.shared.errors import DiskFullError, InputError, UnavailableError
from footpath.shared.schema_upgrade import upgrade_schema
from footpath.shared.settings import Settings, read_settings

Row = sa.Row[*tuple[Any, ...]]
# A frozen server must not hold its clients for ever. The URL may say otherwise.
_POSTGRESQL_TIMEOUTS = {"connect_timeout": "5", "tcp_user_timeout": "30000"}
# Settings are made for one transaction at a time, because PgBouncer refuses them at start-up.
# A frozen writer must not keep its locks. A reader holds none, and may pause to write an export.
_BEGIN_WRITING = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
_BEGIN_READING = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; "
    "SET LOCAL idle_in_transaction_session_timeout = 0"
)
# The first version with RETURNING.
_OLDEST_SQLITE = (3, 35)
_MIGRATION_LOCK = 0x666F6F74
_LEAST_ROOM_BYTES = 1 << 20


def new_id() -> str:
    """A random id that sorts by the time it was made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = _parse_url(settings.database_url or f"sqlite:///{settings.local('footpath.db')}")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            _check_sqlite_version()
        self.engine = sa.create_engine(
            url,
            # Behind PgBouncer, the next transaction may meet a server that lacks the statement.
            connect_args={"timeout": 120} if self.is_sqlite else {"prepare_threshold": None},
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            max_overflow=-1 if self.is_sqlite else 15,
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
        # Both have `on_conflict_do_nothing` and `on_conflict_do_update`.
        self.insert: Any = sqlite.insert if self.is_sqlite else postgresql.insert
        self._own = threading.local()
        # SQLite's own wait for its one writer is a sleep, which wakes too late.
        self._turn_to_write = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self._turn_to_write, self.engine.begin() as connection:
            # In SQLite, a transaction that starts as a reader cannot wait for the write lock later.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_WRITING)
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection whose reads all see the same moment."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else _BEGIN_READING)
            yield connection

    def quick(self, sql: str, *parameters: Any) -> list[Any]:
        """Rows of plain SQL with ? marks, for the queries that run on every request."""
        if not self.is_sqlite:
            with self.engine.connect().execution_options(
                isolation_level="AUTOCOMMIT"
            ) as connection:
                return list(connection.exec_driver_sql(sql.replace("?", "%s"), parameters))
        if not hasattr(self._own, "connection"):
            self._own.connection = sqlite3.connect(self.engine.url.database or "", timeout=120)
            # Room for the scattered rows of the feed's latest page, which every poller asks for.
            self._own.connection.execute("PRAGMA cache_size=-8192")
        return self._own.connection.execute(sql, parameters).fetchall()

    def all(self, query: sa.Executable) -> list[Row]:
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    def first(self, query: sa.Executable) -> Row | None:
        with self.engine.connect() as connection:
            return connection.execute(query).first()

    def write(self, statement: sa.Executable) -> int:
        """Run one statement in its own transaction and count the rows it touched."""
        with self.transaction() as connection:
            return connection.execute(statement).rowcount

    def check_room(self) -> None:
        """On a full disk a job can neither go on nor record why, so whoever waits for it asks."""
        if self.is_sqlite and shutil.disk_usage(self._settings.local("")).free < _LEAST_ROOM_BYTES:
            raise DiskFullError

    def forget_deleted(self) -> None:
        """SQLite zeroes deleted rows in its file, but its log keeps them until this."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start together."""
        try:
            with self._migrating() as connection:
                upgrade_schema(connection)
        except sa.exc.OperationalError as error:
            cause = str(error.orig).splitlines()[0]
            # A URL prints its password as stars, but not one that is given in its query.
            address = self.engine.url.set(query={})
            raise UnavailableError(f"Cannot use the database {address}: {cause}") from None

    @contextmanager
    def _migrating(self) -> Iterator[sa.Connection]:
        with ExitStack() as held:
            if self.is_sqlite:
                # Switching a new file to WAL does not wait for other processes.
                fcntl.flock(
                    held.enter_context(self._settings.local("lock").open("w")), fcntl.LOCK_EX
                )
            connection = held.enter_context(self.transaction())
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection


def open_database(settings: Settings | None = None) -> Database:
    database = Database(settings or read_settings())
    database.migrate()
    return database


def execute_many(connection: sa.Connection, sql: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Plain SQL with ? marks, once for each row."""
    if rows:
        mark = "?" if connection.dialect.name == "sqlite" else "%s"
        connection.exec_driver_sql(sql.replace("?", mark), list(rows))


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    durable = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
    for pragma in (*durable, "cache_size=-65536"):
        connection.execute(f"PRAGMA {pragma}")


def _parse_url(text: str) -> sa.URL:
    """Return the URL with its driver and timeouts. An error never quotes it: it has a password."""
    refusal = InputError(
        "FOOTPATH_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE, with any "
        "@ in the password written as %40."
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() == "sqlite":
        return url
    has_second_at_sign = text.partition("=")[0].count("@") > 1 or "@" in (url.host or "")
    if url.get_backend_name() not in ("postgres", "postgresql") or has_second_at_sign:
        raise refusal
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_TIMEOUTS, **url.query})


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise UnavailableError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and footpath needs 3.35 or newer. "
            "Install a Python that brings its own, such as with `uv python install 3.12`, and "
            "install footpath in that. A server may set FOOTPATH_DATABASE_URL instead."
        )
