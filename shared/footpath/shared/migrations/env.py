"""Alembic's entry point. `upgrade_schema` supplies the connection and the transaction."""

from alembic import context

from footpath.shared.schema_upgrade import VERSION_TABLE
from footpath.shared.storage.tables import metadata

connection = context.config.attributes["connection"]
context.configure(
    connection=connection,
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    version_table_schema=connection.dialect.default_schema_name,
)
context.run_migrations()
