"""Connections and transactions, on SQLite or PostgreSQL."""

import fcntl
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from footpath.shared.errors import DiskFullError, InputError, UnavailableError
from footpath.shared.settings import Settings

SCHEMA_REVISION = "0003"
# Alembic's usual name for this table may belong to another program.
VERSION_TABLE = "footpath_version"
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
_LEAST_ROOM_BYTES = 1 << 20


def new_id() -> str:
    """Return a random id that sorts by the time it was made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        url = _parse_url(settings.database_url or f"sqlite:///{settings.local('footpath.db')}")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            _check_sqlite_version()
            _use_write_ahead_log(settings, url)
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
        """Yield a connection whose reads all see the same moment."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else _BEGIN_READING)
            yield connection

    def quick(self, sql: str, *parameters: Any) -> list[Any]:
        """Run plain SQL with ? marks, for the queries of every lookup.

        Going through SQLAlchemy here would cost over a tenth of the lookups a second.
        """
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
        """Raise DiskFullError on a full disk, where a job can neither go on nor record why."""
        if self.is_sqlite and shutil.disk_usage(self._settings.local("")).free < _LEAST_ROOM_BYTES:
            raise DiskFullError

    def forget_deleted(self) -> None:
        """Empty SQLite's log, which keeps deleted rows after they are zeroed in its file."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def revision(self) -> str | None:
        """Return the schema's revision, or None if no gateway of this version has started yet."""
        with self.explaining_outage(), self.engine.connect() as connection:
            schema = connection.dialect.default_schema_name
            if not sa.inspect(connection).has_table(VERSION_TABLE, schema):
                return None
            found = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found > SCHEMA_REVISION:
            raise UnavailableError(
                "The database was written by a newer footpath. Upgrade this one."
            )
        return found

    @contextmanager
    def explaining_outage(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.OperationalError as error:
            cause = str(error.orig).splitlines()[0]
            # A URL prints its password as stars, but not one that is given in its query.
            address = self.engine.url.set(query={})
            raise UnavailableError(f"Cannot use the database {address}: {cause}") from None


def execute_many(connection: sa.Connection, sql: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Run plain SQL with ? marks, once for each row."""
    if rows:
        mark = "?" if connection.dialect.name == "sqlite" else "%s"
        connection.exec_driver_sql(sql.replace("?", mark), list(rows))


def _use_write_ahead_log(settings: Settings, url: sa.URL) -> None:
    """Switching a new file to this mode fails at once if another process has it open."""
    with settings.local("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with closing(sqlite3.connect(url.database or "", timeout=120)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    durable = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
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
    except sa.exc.ArgumentError, ValueError:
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
            "Install a Python that brings its own, such as with `uv python install 3.15`, and "
            "install footpath in that. A server may set FOOTPATH_DATABASE_URL instead."
        )
