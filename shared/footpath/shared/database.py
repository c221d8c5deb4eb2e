"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import fcntl
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from footpath.shared.errors import InputError, UnavailableError
from footpath.shared.settings import Settings

MIGRATIONS = Path(__file__).parent / "migrations"
Row = sa.Row[Any]


def new_id() -> str:
    """A random id that sorts by the time it was made."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        try:
            url = sa.make_url(settings.database_url or f"sqlite:///{settings.local('footpath.db')}")
        except sa.exc.ArgumentError:
            raise InputError("FOOTPATH_DATABASE_URL is not a postgresql:// URL.") from None
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url, connect_args={"timeout": 120}, hide_parameters=True, max_overflow=-1
        )
        sa.event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # A transaction that starts as a reader cannot wait for the write lock later.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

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

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start together."""
        try:
            with self._settings.local("migrate.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                with self.transaction() as connection:
                    _upgrade(connection)
        except sa.exc.OperationalError as error:
            cause = str(error.orig).splitlines()[0]
            raise UnavailableError(f"Cannot use the database {self.engine.url}: {cause}") from None


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _upgrade(connection: sa.Connection) -> None:
    known = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if current == known[-1]:
            return
        if current not in known:
            raise UnavailableError(
                "The database was written by a newer footpath. Upgrade this one."
            )
    # Imported late: most starts have nothing to migrate.
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(alembic, "head")
