"""Storing and removing customers' predictions. Each change takes the feed's next number."""

import time
from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from footpath.gateway.predictions.tables import customers
from footpath.gateway.venues.records import take_numbers
from footpath.shared.storage.database import execute_many

_ROWS_A_STATEMENT = 20_000
_SAVE = """
    INSERT INTO customers (venue_id, customer_id, change, document) VALUES (?, ?, ?, ?)
    ON CONFLICT (venue_id, customer_id) DO UPDATE
    SET document = excluded.document, change = excluded.change, deleted_at = NULL
    WHERE customers.document IS NULL OR customers.document <> excluded.document
"""
_REMOVE = """
    UPDATE customers SET change = ?, document = NULL, deleted_at = ?
    WHERE venue_id = ? AND customer_id = ? AND document IS NOT NULL
"""


def save_predictions(connection: sa.Connection, venue_id: str, predictions: pl.DataFrame) -> None:
    """Store each `customer_id`'s `document`. Only one that differs enters the feed."""
    first = take_numbers(connection, venue_id, "last_change", predictions.height).start
    change = pl.int_range(first, first + pl.len())
    rows = predictions.with_columns(venue=pl.lit(venue_id), change=change)
    for part in rows.select("venue", "customer_id", "change", "document").iter_slices(
        _ROWS_A_STATEMENT
    ):
        execute_many(connection, _SAVE, part.rows())


def remove_customers(connection: sa.Connection, venue_id: str, ids: Sequence[str]) -> None:
    """Leave tombstones, which tell pollers to forget these customers."""
    numbers, now = take_numbers(connection, venue_id, "last_change", len(ids)), time.time()
    rows = [(n, now, venue_id, name) for n, name in zip(numbers, sorted(ids), strict=True)]
    execute_many(connection, _REMOVE, rows)


def keep_only(connection: sa.Connection, venue_id: str, ids: pl.Series) -> None:
    """Remove every customer but these."""
    live = (customers.c.venue_id == venue_id, customers.c.deleted_at.is_(None))
    found = connection.scalars(sa.select(customers.c.customer_id).where(*live))
    before = pl.Series(found.all(), dtype=pl.String)
    remove_customers(connection, venue_id, before.filter(~before.is_in(ids.implode())).to_list())
