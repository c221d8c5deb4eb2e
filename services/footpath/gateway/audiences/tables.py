"""The table of saved audiences."""

from sqlalchemy import (
    JSON,
    Column,
    LargeBinary,
    Table,
    Text,
)

from footpath.shared.storage.tables import metadata, owner_column

audiences = Table(
    "audiences",
    metadata,
    owner_column("venue", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("rule", JSON, nullable=False),
    # Parquet: who has been in an export or its control group, and since when.
    Column("cohort", LargeBinary),
)
