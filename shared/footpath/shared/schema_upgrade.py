"""Bringing the database's tables up to date, in a database that other programs may use too."""

from pathlib import Path

import sqlalchemy as sa

from footpath.shared.errors import UnavailableError
from footpath.shared.storage.tables import metadata

# Alembic's usual name for this table may belong to another program.
VERSION_TABLE = "footpath_version"
_MIGRATIONS = Path(__file__).parent / "migrations"


def upgrade_schema(connection: sa.Connection) -> None:
    """Create or migrate the tables in the connection's first schema."""
    schema = connection.dialect.default_schema_name
    existing = set(sa.inspect(connection).get_table_names(schema))
    known = sorted(path.name[:4] for path in (_MIGRATIONS / "versions").glob("[0-9]*.py"))
    if VERSION_TABLE in existing:
        current = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if current == known[-1]:
            return
        if current not in known:
            raise UnavailableError(
                "The database was written by a newer footpath. Upgrade this one."
            )
    elif {"alembic_version", "deployment", "stage_times"} <= existing:
        _move_first_revision(connection)
    elif taken := sorted(existing & metadata.tables.keys()):
        raise UnavailableError(
            f"Another program's table {taken[0]!r} is in the way. Give footpath a database or a "
            "schema of its own."
        )
    # Imported late: most starts have nothing to migrate.
    from alembic import command, config

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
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
