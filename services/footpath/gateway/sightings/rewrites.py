"""Deciding which parts the ingest service must rewrite, and recording what it wrote.

A part is rewritten to delete purged or expired sightings, to bring it up from format 1, or to merge
it with other small ones, so that years of pushes stay a few hundred files.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.jobs.batches import in_batches
from footpath.gateway.sightings.parts import add_parts
from footpath.gateway.sightings.tables import parts, purges
from footpath.gateway.venues.records import settings_of
from footpath.shared.domain.clock import DAY_US, SECOND_US
from footpath.shared.schemas.sightings import Purge, RewriteRequest, Rewritten
from footpath.shared.storage.database import Row

# Eight parts of a like size become one, so a row is rewritten about six times in all.
_FAN_IN, _MOST_AT_ONCE = 8, 256
_SMALL_ROWS = _FAN_IN**6


def retention_cutoff_us(venue: Row) -> int:
    """Return the time before which sightings expire. It moves a whole UTC day at a time."""
    days = settings_of(venue).retention_days
    return (int(time.time()) * SECOND_US // DAY_US - days) * DAY_US if days else 0


def plan_rewrites(connection: sa.Connection, venue: Row, rows_a_task: int) -> list[RewriteRequest]:
    """Return the arguments of each task. `connection` must show the venue as `venue` does."""
    cutoff_us = retention_cutoff_us(venue)
    columns = parts.c["key", "number", "rows", "clean_to"]
    is_unsorted = parts.c.spans.is_(None)
    is_due = (
        (parts.c.clean_to < venue.last_purge) | (parts.c.first_time_us < cutoff_us) | is_unsorted
    )
    own = sa.select(*columns, is_unsorted.label("is_unsorted")).where(parts.c.venue_id == venue.id)
    due = connection.execute(own.where(is_due)).all()
    small = own.where(~is_due, parts.c.rows < _SMALL_ROWS).order_by(parts.c.first_time_us)
    groups = [[part] for part in due] + _groups_to_merge(connection.execute(small).all(), venue)

    since = min((part.clean_to for part in due), default=venue.last_purge)
    recorded = purges.select().filter_by(venue_id=venue.id).where(purges.c.number > since)
    found = connection.execute(recorded).all()
    purge = Purge(
        devices=[int(one.value) for one in found if one.kind == "person"],
        uploads=[one.value for one in found if one.kind == "upload"],
        before_us=cutoff_us,
    )
    return [
        RewriteRequest(
            groups=[[part.key for part in group] for group in batch],
            purge=purge,
            unsorted=[part.key for group in batch for part in group if part.is_unsorted],
        )
        for batch in in_batches(groups, lambda group: sum(part.rows for part in group), rows_a_task)
    ]


def _groups_to_merge(small: Sequence[Row], venue: Row) -> list[list[Row]]:
    alike = defaultdict(list)
    for part in small:
        # A catch-up tells by a part's number whether it is new, so new and old ones stay apart.
        alike[part.number > venue.stays_input, int(math.log(part.rows, _FAN_IN))].append(part)
    groups = []
    for (_, size), own in alike.items():
        most = min(_MOST_AT_ONCE, _SMALL_ROWS // _FAN_IN**size)
        groups += [own[first : first + most] for first in range(0, len(own), most)]
    return [group for group in groups if len(group) >= _FAN_IN]


def replace_parts(connection: sa.Connection, venue_id: str, group: Rewritten, clean_to: int) -> int:
    """Record a rewritten group in the locked venue, and return the number that its part takes."""
    old = parts.delete().where(parts.c.key.in_(group.old_keys)).returning(parts.c.number)
    number = max(connection.scalars(old))
    add_parts(connection, venue_id, [group.new] if group.new else [], number, clean_to)
    return number
