"""The tables of keys, dashboard sessions and the audit log."""

from sqlalchemy import (
    Column,
    Double,
    Table,
    Text,
)

from footpath.shared.storage.tables import metadata, owner_column

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("venue", Text),
    Column("label", Text),
    Column("created_at", Double, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    owner_column("key"),
    Column("kind", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# It outlives the venues and keys that it names.
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("venue", Text, nullable=False),
    Column("venue_id", Text, nullable=False, index=True),
    Column("key_id", Text, nullable=False),
    Column("action", Text, nullable=False, index=True),
    Column("subject", Text),
    Column("created_at", Double, nullable=False),
)
