"""The customers' current answers, each numbered by its last change."""

import time
from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from footpath.gateway.venues.records import take_numbers
from footpath.shared.storage.database import Database, execute_many
from footpath.shared.storage.tables import customers

_SLICE = 20_000
_SAVE = """
    INSERT INTO customers (venue_id, customer_id, change, answer, history) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (venue_id, customer_id) DO UPDATE
    SET answer = excluded.answer, history = excluded.history, deleted_at = NULL, change = CASE
        WHEN customers.answer = excluded.answer THEN customers.change ELSE excluded.change END
    WHERE customers.answer IS NULL OR customers.answer <> excluded.answer
        OR customers.history <> excluded.history
"""
_REMOVE = """
    UPDATE customers SET change = ?, answer = NULL, history = NULL, deleted_at = ?
    WHERE venue_id = ? AND customer_id = ? AND answer IS NOT NULL
"""


def save_answers(connection: sa.Connection, venue_id: str, answers: pl.DataFrame) -> None:
    """Only a customer whose answer differs gets a new number."""
    first = take_numbers(connection, venue_id, "last_change", answers.height).start
    change = pl.int_range(first, first + pl.len())
    rows = answers.with_columns(venue=pl.lit(venue_id), change=change)
    rows = rows.select("venue", "customer_id", "change", "answer", "history")
    for part in rows.iter_slices(_SLICE):
        execute_many(connection, _SAVE, part.rows())


def remove_customers(connection: sa.Connection, venue_id: str, ids: Sequence[str]) -> None:
    """Leave tombstones, which tell pollers to forget these customers."""
    numbers, now = take_numbers(connection, venue_id, "last_change", len(ids)), time.time()
    rows = [(n, now, venue_id, name) for n, name in zip(numbers, sorted(ids), strict=True)]
    execute_many(connection, _REMOVE, rows)


def keep_only(connection: sa.Connection, venue_id: str, ids: pl.Series) -> None:
    live = (customers.c.venue_id == venue_id, customers.c.deleted_at.is_(None))
    found = connection.scalars(sa.select(customers.c.customer_id).where(*live))
    before = pl.Series(found.all(), dtype=pl.String)
    remove_customers(connection, venue_id, before.filter(~before.is_in(ids.implode())).to_list())


def histories_of(database: Database, venue_id: str, ids: Sequence[str]) -> pl.DataFrame:
    query = sa.select(customers.c.customer_id, customers.c.history).filter_by(venue_id=venue_id)
    batches = (
        query.where(customers.c.customer_id.in_(ids[first : first + 500]))
        for first in range(0, len(ids), 500)
    )
    rows = [tuple(row) for batch in batches for row in database.all(batch)]
    return pl.DataFrame(rows, {"customer_id": pl.String, "history": pl.Binary}, orient="row")
