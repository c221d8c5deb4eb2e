"""Alembic's entry point. `upgrade.py` supplies the connection and the transaction."""

from alembic import context

from footpath.shared.storage.database import VERSION_TABLE

connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    version_table=VERSION_TABLE,
    version_table_schema=connection.dialect.default_schema_name,
)
context.run_migrations()
