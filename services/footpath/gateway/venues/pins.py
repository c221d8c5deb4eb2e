"""Keeping a replaced object for as long as a job or the stays table still reads it."""

from collections.abc import Iterable

import sqlalchemy as sa

from footpath.gateway.venues.tables import pins, venues
from footpath.shared.runtime import Runtime


def pin(connection: sa.Connection, venue_id: str, holder: str, keys: Iterable[str]) -> list[str]:
    """Make these the holder's objects, and return those that it held before."""
    own = {"venue_id": venue_id, "holder": holder}
    before = connection.scalar(pins.delete().filter_by(**own).returning(pins.c.object_keys))
    if keys := list(keys):
        connection.execute(pins.insert().values(**own, object_keys=keys))
    return before or []


def keys_in_use(connection: sa.Connection, venue_id: str) -> set[str]:
    """Return the pinned objects, and those that the venue's row points to."""
    current = sa.select(*venues.c["places_key", "people_key", "ignored_devices_key"])
    own = connection.execute(current.filter_by(id=venue_id)).first() or ()
    pinned = connection.scalars(sa.select(pins.c.object_keys).filter_by(venue_id=venue_id))
    return {key for keys in (own, *pinned) for key in keys if key}


def delete_unused(runtime: Runtime, venue_id: str, keys: Iterable[str | None]) -> None:
    """Delete those of the objects that are no longer in use. Call it after the transaction."""
    if candidates := {key for key in keys if key}:
        with runtime.database.snapshot() as connection:
            candidates -= keys_in_use(connection, venue_id)
        runtime.store.delete(sorted(candidates))
