"""Recording which parts hold a venue's sightings, and finding those of some days."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.tables import parts
from footpath.shared.domain.clock import DAY_US, written_range_us
from footpath.shared.domain.sightings import SIGHTINGS, is_of
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.sightings import Part, Span
from footpath.shared.storage.database import Row


def add_parts(
    connection: sa.Connection, venue_id: str, new: Sequence[Part], number: int, clean_to: int
) -> None:
    """Record parts under the number of an input. The venue must be locked."""
    rows = [
        {
            "key": part.key,
            "venue_id": venue_id,
            "number": number,
            "rows": sum(span.rows for span in part.spans),
            "first_time_us": part.spans[0].first_us,
            "last_time_us": part.spans[-1].last_us,
            "spans": part.spans,
            "clean_to": clean_to,
        }
        for part in new
    ]
    if rows:
        connection.execute(parts.insert(), rows)


def stored_sightings(venue_id: str) -> sa.Select:
    """Return a query for the number of the venue's stored sightings."""
    return sa.select(sa.func.coalesce(sa.func.sum(parts.c.rows), 0)).filter_by(venue_id=venue_id)


def spans_of_parts(found: Iterable[Row]) -> list[Span]:
    return [Span(*span) for part in found for span in part.spans]


class PartIndex:
    """The parts, up to the number of an input, that may hold sightings of some days."""

    def __init__(self, runtime: Runtime, venue_id: str, number: int, days: Sequence[int]) -> None:
        near = (
            parts.select()
            .filter_by(venue_id=venue_id)
            .where(
                parts.c.number <= number,
                parts.c.last_time_us >= (min(days) - 1) * DAY_US,
                parts.c.first_time_us < (max(days) + 2) * DAY_US,
            )
        )
        self.parts = runtime.database.all(near)
        self._by_utc_day = defaultdict(list)
        for part in self.parts:
            for span in spans_of_parts([part]):
                self._by_utc_day[span.first_us // DAY_US].append((span, part.key))

    def keys_for(self, days: Iterable[int], zone: str) -> list[str]:
        days = set(days)
        low_us, high_us = written_range_us(min(days), max(days), zone)
        utc_days = {day + step for day in days for step in (-1, 0, 1)}
        spans = (entry for utc_day in utc_days for entry in self._by_utc_day.get(utc_day, ()))
        return sorted(
            {key for span, key in spans if span.last_us >= low_us and span.first_us <= high_us}
        )


def read_sightings_of(runtime: Runtime, venue_id: str, pseudonyms: pl.Series) -> pl.DataFrame:
    """Return some devices' and logins' sightings. FileNotFoundError means a part was replaced."""
    keys = [
        part.key
        for part in runtime.database.all(sa.select(parts.c.key).filter_by(venue_id=venue_id))
    ]
    return runtime.store.read(keys, lambda rows: rows.filter(is_of(pseudonyms)), SIGHTINGS)
