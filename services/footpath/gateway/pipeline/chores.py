"""Work that the coordinator does by the clock. Any gateway may do any of it, even at once."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from footpath.gateway.jobs import add_analysis
from footpath.gateway.pipeline.refresh import start_refreshes
from footpath.gateway.storage.compaction import compact
from footpath.gateway.storage.purges import UNCLEAN, scrub
from footpath.gateway.storage.pushes import flush_pushes
from footpath.gateway.storage.retention import expire
from footpath.gateway.storage.sweep import sweep
from footpath.gateway.venues import lock_venue, settings_of
from footpath.shared.celery_app import forget_delivered
from footpath.shared.runtime import Runtime
from footpath.shared.tables import jobs, parts, pushes, venues
from footpath.shared.work import ACTIVE


def _flush_pushes(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(sa.select(pushes.c.venue_id).distinct()):
        flush_pushes(runtime, venue_id)


def _finish_purges(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(UNCLEAN.with_only_columns(parts.c.venue_id).distinct()):
        scrub(runtime, venue_id)


def _retrain(runtime: Runtime) -> None:
    """On a venue's schedule, and when its results rest on sightings that have expired."""
    for venue in runtime.database.all(venues.select()):
        hours, has_expired = settings_of(venue).retrain_every_hours, expire(runtime, venue)
        recent = sa.select(jobs.c.id).filter_by(venue_id=venue.id, kind="analysis")
        recent = recent.where(
            jobs.c.status.in_(ACTIVE) | (jobs.c.created_at > time.time() - (hours or 0) * 3600)
        )
        is_due = hours and venue.last_part and not runtime.database.first(recent)
        if is_due or (has_expired and venue.result_job_id):
            with runtime.database.transaction() as connection:
                lock_venue(connection, venue.id)
                if has_expired or not connection.execute(recent).first():
                    add_analysis(connection, venue.id)


def _tidy_queue(runtime: Runtime) -> None:
    forget_delivered(runtime.settings)


# With the seconds between runs.
CHORES: dict[Callable[[Runtime], None], float] = {
    start_refreshes: 0.5,
    _flush_pushes: 1,
    compact: 5,
    _finish_purges: 5,
    _retrain: 5,
    sweep: 30,
    _tidy_queue: 30,
}
