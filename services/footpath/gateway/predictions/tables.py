"""The table of customers' predictions."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Table,
    Text,
    text,
)

from footpath.shared.storage.tables import metadata, owner_column

_IS_TOMBSTONE = text("deleted_at IS NOT NULL")

customers = Table(
    "customers",
    metadata,
    owner_column("venue", primary_key=True),
    Column("customer_id", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    # The number of the row's last change, by which the feed is ordered.
    Column("change", BigInteger, nullable=False),
    # The JSON that clients get. It is null in a tombstone.
    Column("document", Text),
    Column("deleted_at", Double),
    Index("ix_customers_change", "venue_id", "change"),
    Index(
        "ix_customers_deleted",
        "deleted_at",
        sqlite_where=_IS_TOMBSTONE,
        postgresql_where=_IS_TOMBSTONE,
    ),
)
