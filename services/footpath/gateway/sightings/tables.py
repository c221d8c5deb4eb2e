"""The tables of uploads, vendors' feeds, stored parts and purges."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Integer,
    Table,
    Text,
)

from footpath.shared.storage.tables import counter_column, metadata, owner_column

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    owner_column("venue"),
    Column("filename", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("summary", JSON),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
)

# The Parquet objects that hold the venue's sightings.
parts = Table(
    "parts",
    metadata,
    Column("key", Text, primary_key=True),
    owner_column("venue"),
    # The number of the input with which its newest sightings came.
    Column("number", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("first_time_us", BigInteger, nullable=False),
    Column("last_time_us", BigInteger, nullable=False),
    # A list of `Span`. It is null in a part of format 1, which the next catch-up rewrites.
    Column("spans", JSON(none_as_null=True)),
    # The number of the last purge that has been applied to it.
    counter_column("clean_to"),
)

# Sightings that must go: a person's (`value` is a pseudonym) or an upload's (its id).
purges = Table(
    "purges",
    metadata,
    owner_column("venue", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("kind", Text, nullable=False),
)

feeds = Table(
    "feeds",
    metadata,
    owner_column("venue", primary_key=True),
    Column("vendor", Text, primary_key=True),
    # Not a hash, since Mist's signatures are checked with the secret itself.
    Column("secret", Text, nullable=False),
    Column("validator", Text, nullable=False),
)

# Pseudonymised sightings that wait to be written to a part.
pushes = Table(
    "pushes",
    metadata,
    Column("id", Text, primary_key=True),
    owner_column("venue"),
    Column("vendor", Text, nullable=False),
    Column("rows", JSON, nullable=False),
    Column("unreadable", Integer, nullable=False),
)
