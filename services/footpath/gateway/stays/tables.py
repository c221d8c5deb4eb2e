"""The database's record of each venue's stays table, whose rows are in the object store."""

from sqlalchemy import JSON, BigInteger, Column, Table, Text

from footpath.shared.storage.tables import metadata, owner_column

stay_tables = Table(
    "stay_tables",
    metadata,
    owner_column("venue", primary_key=True),
    # A `StayTable`: the table's partitions, and the inputs that it reflects.
    Column("state", JSON, nullable=False),
)

# Times at which sightings have been deleted since, so that their days must be surveyed again.
purged_spans = Table(
    "purged_spans",
    metadata,
    owner_column("venue"),
    Column("first_us", BigInteger, nullable=False),
    Column("last_us", BigInteger, nullable=False),
)

# Objects that list the visitors whose stays a catch-up replaced, until those are scored again.
stay_changes = Table(
    "stay_changes",
    metadata,
    Column("key", Text, primary_key=True),
    owner_column("venue"),
    # The input that the catch-up brought the table up to.
    Column("number", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
)
