"""Asking which devices a venue holds anything on, from any process."""

from contextlib import suppress

import polars as pl
import sqlalchemy as sa

from footpath.shared.errors import UnavailableError
from footpath.shared.storage.database import Database
from footpath.shared.storage.store import Store

# The gateway owns this table.
_PURGES = sa.table("purges", sa.column("venue_id"), sa.column("kind"), sa.column("value"))
_TRIES = 5


def find_stored_devices(
    database: Database, store: Store, venue_id: str, devices: pl.Series
) -> pl.Series:
    """Return the erased pseudonyms, and those of these that the sightings or the people have."""
    is_wanted = pl.col("device").is_in(devices.implode())
    erasures = sa.select(_PURGES.c.value).filter_by(venue_id=venue_id, kind="person")
    for _ in range(_TRIES):
        keys = [*store.listing(f"{venue_id}/sightings"), *store.listing(f"{venue_id}/people")]
        # An object may be replaced after it is listed.
        with suppress(FileNotFoundError):
            held = [
                store.read([key], lambda rows: rows.filter(is_wanted).select("device").unique())
                for key in keys
            ]
            erased = pl.Series([int(row.value) for row in database.all(erasures)], dtype=pl.UInt64)
            return pl.concat([erased, *(frame["device"] for frame in held)])
    raise UnavailableError("The venue's sightings are being rewritten. Try again.")
