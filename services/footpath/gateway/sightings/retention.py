"""Deleting what is older than a venue's `retention_days`."""

import time

from footpath.gateway.sightings.purges import record_purge, scrub
from footpath.gateway.venues.records import lock_venue, settings_of
from footpath.shared.domain.stays import DAY_US, SECOND_US
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import parts, purges


def expire(runtime: Runtime, venue: Row) -> bool:
    """Whether anything was that old. Whole days go at once, so results change once a day."""
    days = settings_of(venue).retention_days
    cutoffs = purges.delete().filter_by(venue_id=venue.id, kind="before")
    cutoff_us = (int(time.time()) * SECOND_US // DAY_US - (days or 0)) * DAY_US
    old = parts.select().filter_by(venue_id=venue.id).where(parts.c.first_time_us < cutoff_us)
    if not days or not runtime.database.first(old):
        return False
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        record_purge(connection, venue.id, "before", [cutoff_us])
    scrub(runtime, venue.id)
    # If the limit is raised later, old files must be welcome again.
    runtime.database.write(cutoffs)
    return True
