"""Merging small parts, so that years of pushes and small uploads stay a few hundred files."""

import math
from collections import defaultdict

import sqlalchemy as sa

from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.jobs.queue import active_analyses
from footpath.gateway.sightings.parts import replace_parts
from footpath.shared.domain.sightings import SCHEMA, write_part
from footpath.shared.runtime import Runtime
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import parts, venues

# Eight parts of a like size become one, so a row is rewritten about six times in all.
_FAN_IN, _MOST_AT_ONCE = 8, 256
_SMALL_ROWS = _FAN_IN**6
_SMALL = (parts.c.kind == "sightings", parts.c.rows < _SMALL_ROWS)


def compact(runtime: Runtime) -> None:
    crowded = (
        sa.select(parts.c.venue_id)
        .where(*_SMALL)
        .group_by(parts.c.venue_id)
        .having(sa.func.count() >= _FAN_IN)
    )
    for venue in runtime.database.all(venues.select().where(venues.c.id.in_(crowded))):
        if not runtime.database.first(active_analyses(venue.id)):
            with isolated("compact", venue.id):
                _compact_venue(runtime, venue)


def _compact_venue(runtime: Runtime, venue: Row) -> None:
    groups = defaultdict(list)
    small = parts.select().filter_by(venue_id=venue.id).where(*_SMALL).order_by(parts.c.number)
    for part in runtime.database.all(small):
        # Fresh scoring tells by a part's number what is new, and what came after the last job.
        if not venue.result_job_id or part.number <= venue.scored_part:
            size = int(math.log(part.rows, _FAN_IN))
            groups[part.number <= venue.analysed_part, size].append(part)
    for (_, size), alike in groups.items():
        old = alike[: min(_MOST_AT_ONCE, _SMALL_ROWS // _FAN_IN**size)]
        if len(old) >= _FAN_IN:
            merged = runtime.store.read([part.key for part in old], schema=SCHEMA)
            new = write_part(runtime.store, venue.id, merged)
            replace_parts(runtime, old, new, min(part.clean_to for part in old))
