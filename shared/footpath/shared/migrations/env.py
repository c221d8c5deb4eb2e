"""Alembic's entry point. `Database.migrate` supplies the connection and the transaction."""

from alembic import context

from footpath.shared.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
