"""Bringing the database's tables up to date, in a database that other programs may use too."""

from pathlib import Path

import sqlalchemy as sa
lazy from alembic import command, config

from footpath.shared.errors import UnavailableError
from footpath.shared.settings import Settings, read_settings
from footpath.shared.storage.database import SCHEMA_REVISION, VERSION_TABLE, Database

_MIGRATION_LOCK = 0x666F6F74
_OUR_TABLES = """
    audiences audit customers deployment feeds jobs keys parts pins purged_spans purges pushes
    sessions stage_times stay_changes stay_tables tasks uploads venues workers
"""


def open_database(settings: Settings | None = None) -> Database:
    """Return the database, with its tables created or migrated. Several processes may call this."""
    database = Database(settings or read_settings())
    if database.revision() != SCHEMA_REVISION:
        with database.explaining_outage(), database.transaction() as connection:
            # On SQLite, the transaction is the lock.
            if not database.is_sqlite:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            _upgrade(connection)
    return database


def _upgrade(connection: sa.Connection) -> None:
    """Create or migrate the tables in the connection's first schema."""
    existing = set(sa.inspect(connection).get_table_names(connection.dialect.default_schema_name))
    is_ours = VERSION_TABLE in existing
    if not is_ours and {"alembic_version", "deployment", "stage_times"} <= existing:
        _move_first_revision(connection)
    elif not is_ours and (taken := sorted(existing.intersection(_OUR_TABLES.split()))):
        raise UnavailableError(
            f"Another program's table {taken[0]!r} is in the way. Give footpath a database or a "
            "schema of its own."
        )
    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(alembic, "head")


def _move_first_revision(connection: sa.Connection) -> None:
    """Revision 0001 kept its number in Alembic's usual table.

    That table is left with a number that release 0.1.0 does not know, so it refuses the database.
    """
    for statement in (
        f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)",
        f"INSERT INTO {VERSION_TABLE} SELECT version_num FROM alembic_version",
        f"UPDATE alembic_version SET version_num = 'see {VERSION_TABLE}'",
    ):
        connection.exec_driver_sql(statement)
