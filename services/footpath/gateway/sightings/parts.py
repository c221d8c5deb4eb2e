"""Adding and replacing parts. A part never changes: a new one takes its place."""

from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_analyses
from footpath.gateway.venues.records import lock_venue, take_numbers
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import Part
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import parts


def add_sightings(connection: sa.Connection, venue_id: str, written: Sequence[Part]) -> None:
    """Make parts count. The venue must be locked."""
    numbers = take_numbers(connection, venue_id, "last_part", len(written))
    for number, part in zip(numbers, written, strict=True):
        row = {"venue_id": venue_id, "kind": "sightings", "number": number, **part.model_dump()}
        connection.execute(parts.insert().values(row))


def replace_parts(runtime: Runtime, old: Sequence[Row], new: Part | None, clean_to: int) -> None:
    """If someone else got to one of the old parts first, the new one is dropped instead."""
    keys, last = [part.key for part in old], max(old, key=lambda part: part.number)
    with runtime.database.transaction() as connection:
        lock_venue(connection, last.venue_id)
        still_there = connection.execute(parts.select().where(parts.c.key.in_(keys))).all()
        # A job reads parts by number, so rows must not move between numbers under it.
        would_disturb = old[1:] and connection.execute(active_analyses(last.venue_id)).first()
        if is_ours := len(still_there) == len(keys) and not would_disturb:
            connection.execute(parts.delete().where(parts.c.key.in_(keys)))
            if new:
                row = {**last._mapping, **new.model_dump(), "clean_to": clean_to}
                connection.execute(parts.insert().values(row))
    runtime.store.delete(keys if is_ours else [new.key] if new else [])
