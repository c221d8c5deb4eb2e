"""Starting a catch-up for each venue whose inputs have changed, or whose sightings have expired."""

import time

import sqlalchemy as sa

from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.jobs.queue import UpdateRequest, active_jobs, add_job, may_start_update
from footpath.gateway.sightings.rewrites import retention_cutoff_us
from footpath.gateway.sightings.tables import parts
from footpath.gateway.sightings.uploads import uploads_being_read
from footpath.gateway.stays.catch_up_plan import CATCH_UP
from footpath.gateway.venues.records import changing_venue, note_input
from footpath.gateway.venues.tables import venues
from footpath.shared.runtime import Runtime

_IS_BEHIND = venues.c.last_input > venues.c.stays_input
_IN_A_BURST = uploads_being_read(venues.c.id).exists() & (
    venues.c.catch_up_by > sa.bindparam("now")
)
_DUE = sa.select(venues.c.id, venues.c.last_input).where(
    _IS_BEHIND, ~active_jobs(venues.c.id, CATCH_UP.kind).exists(), _IN_A_BURST.is_not(True)
)


def start_catch_ups(runtime: Runtime) -> None:
    with runtime.database.snapshot() as connection:
        behind = connection.execute(_DUE, {"now": time.time()}).all()
        due = [venue.id for venue in behind if may_start_update(connection, venue, CATCH_UP.kind)]
    for venue_id in due:
        with (
            isolated("start a catch-up", venue_id),
            changing_venue(runtime.database, venue_id) as (connection, venue),
        ):
            if venue.last_input > venue.stays_input and may_start_update(
                connection, venue, CATCH_UP.kind
            ):
                add_job(
                    connection, venue_id, CATCH_UP.kind, UpdateRequest(last_input=venue.last_input)
                )


def note_expiries(runtime: Runtime) -> None:
    """Count it as an input when sightings grow older than `retention_days`."""
    for venue in runtime.database.all(venues.select().where(~_IS_BEHIND)):
        with isolated("expire", venue.id):
            cutoff_us = retention_cutoff_us(venue)
            expired = sa.select(parts.c.key).filter_by(venue_id=venue.id)
            if cutoff_us and runtime.database.first(
                expired.where(parts.c.first_time_us < cutoff_us)
            ):
                with changing_venue(runtime.database, venue.id) as (connection, _):
                    note_input(connection, venue.id)
