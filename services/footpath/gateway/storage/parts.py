"""Adding and replacing parts. A part never changes: a new one takes its place."""

from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.venues import lock_venue, this
from footpath.shared.database import Row
from footpath.shared.messages import Part
from footpath.shared.runtime import Runtime
from footpath.shared.tables import jobs, parts, venues
from footpath.shared.work import ACTIVE


def add_sightings(connection: sa.Connection, venue_id: str, written: Sequence[Part]) -> None:
    """Make parts count. The venue must be locked."""
    taking = this(venue_id).values(last_part=venues.c.last_part + len(written))
    last = connection.execute(taking.returning(venues.c.last_part)).scalar_one()
    for number, part in enumerate(written, last - len(written) + 1):
        connection.execute(
            parts.insert().values(
                venue_id=venue_id, kind="sightings", number=number, **part.model_dump()
            )
        )


def is_being_analysed(venue_id: str) -> sa.Select:
    return (
        sa.select(jobs.c.id)
        .filter_by(venue_id=venue_id, kind="analysis")
        .where(jobs.c.status.in_(ACTIVE))
    )


def replace_parts(runtime: Runtime, old: Sequence[Row], new: Part | None, clean_to: int) -> bool:
    """False if someone else got to one of them first."""
    keys, last = [part.key for part in old], max(old, key=lambda part: part.number)
    with runtime.database.transaction() as connection:
        lock_venue(connection, last.venue_id)
        is_ours = len(connection.execute(parts.select().where(parts.c.key.in_(keys))).all()) == len(
            keys
        )
        # A job reads parts by number, so rows must not move between numbers under it.
        if is_ours := is_ours and not (
            old[1:] and connection.execute(is_being_analysed(last.venue_id)).first()
        ):
            connection.execute(parts.delete().where(parts.c.key.in_(keys)))
            if new:
                connection.execute(
                    parts.insert().values(
                        {**last._mapping, **new.model_dump(), "clean_to": clean_to}
                    )
                )
    runtime.store.delete(keys if is_ours else [new.key] if new else [])
    return is_ours
