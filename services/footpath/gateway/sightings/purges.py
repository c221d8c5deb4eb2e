"""Removing rows from parts: those of an erased person, a withdrawn upload, or an expired day.

A purge is recorded first, under a number, and each part knows the number it is `clean_to`. So the
work can be finished after a crash, and a part that arrives later is cleaned too.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.parts import replace_parts
from footpath.gateway.venues.records import take_numbers
from footpath.shared.domain.sightings import SCHEMA, write_part, write_stays
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import parts, purges, venues

# person: the pseudonym of a device or a customer. upload: its id. before: microseconds.
Kind = Literal["person", "upload", "before"]
UNCLEAN = (
    sa.select(parts, venues.c.last_purge).join(venues).where(parts.c.clean_to < venues.c.last_purge)
)


def record_purge(
    connection: sa.Connection, venue_id: str, kind: Kind, values: Iterable[int | str]
) -> None:
    """The venue must be locked."""
    (number,) = take_numbers(connection, venue_id, "last_purge", 1)
    rows = [
        {"venue_id": venue_id, "number": number, "kind": kind, "value": str(v)} for v in set(values)
    ]
    connection.execute(purges.insert(), rows)


def erased_people(connection: sa.Connection, venue_id: str) -> pl.Series:
    found = connection.scalars(
        sa.select(purges.c.value).filter_by(venue_id=venue_id, kind="person")
    )
    return pl.Series(found.all(), dtype=pl.String).cast(pl.UInt64)


def _doomed(part: Row, due: Sequence[Row]) -> pl.Expr | None:
    people, uploads, cutoffs = (
        [p.value for p in due if p.kind == kind] for kind in ("person", "upload", "before")
    )
    who, when = ("device", "time_us") if part.kind == "sightings" else ("visitor", "start_us")
    tests = [pl.col(who).is_in(pl.Series(people).cast(pl.UInt64).implode())] if people else []
    if uploads and part.kind == "sightings":
        tests.append(pl.col("upload").cast(pl.String).is_in(uploads))
    if (cutoff := max(map(int, cutoffs), default=0)) > part.first_time_us:
        tests.append(pl.col(when) < cutoff)
    return pl.any_horizontal(tests) if tests else None


def _rewrite(runtime: Runtime, part: Row, doomed: pl.Expr) -> bool:
    """Whether the part had any such row."""
    store, current = runtime.store, parts.select().filter_by(key=part.key)
    try:
        if not store.read([part.key], lambda rows: rows.filter(doomed).select(pl.len())).item():
            return False
        schema = SCHEMA if part.kind == "sightings" else None
        kept = store.read([part.key], schema=schema).filter(~doomed)
    except FileNotFoundError:
        if runtime.database.first(current):
            raise
        return True
    if old := runtime.database.all(current):
        write = write_part if part.kind == "sightings" else write_stays
        new = write(store, part.venue_id, kept) if kept.height else None
        replace_parts(runtime, old, new, part.last_purge)
    return True


def scrub(runtime: Runtime, venue_id: str) -> None:
    """Return once every part of the venue is clean."""
    database = runtime.database
    while unclean := database.all(UNCLEAN.where(venues.c.id == venue_id)):
        since = purges.c.number > min(part.clean_to for part in unclean)
        recorded = database.all(purges.select().filter_by(venue_id=venue_id).where(since))
        untouched = []
        for part in unclean:
            doomed = _doomed(part, [purge for purge in recorded if purge.number > part.clean_to])
            if doomed is None or not _rewrite(runtime, part, doomed):
                untouched.append(part.key)
        database.write(
            parts.update().where(parts.c.key.in_(untouched)).values(clean_to=unclean[0].last_purge)
        )
