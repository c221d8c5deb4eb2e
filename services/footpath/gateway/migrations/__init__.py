"""The database's revisions, for Alembic. Only the gateway applies them."""
