"""Work that the coordinator does by the clock. Any gateway may do any of it, even at once."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from footpath.gateway.analysis.rescoring import start_refreshes
from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.jobs.queue import IS_OWED, add_analysis, reanalyse
from footpath.gateway.sightings.compaction import compact
from footpath.gateway.sightings.purges import UNCLEAN, scrub
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.sightings.retention import expire
from footpath.gateway.upkeep.sweep import sweep
from footpath.gateway.venues.records import lock_venue, settings_of
from footpath.shared.runtime import Runtime
from footpath.shared.storage.tables import jobs, parts, pushes, venues
from footpath.shared.tasks.celery_app import forget_delivered
from footpath.shared.tasks.work import ACTIVE

_OWED_RETRY_SECONDS = 600


def _flush_pushes(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(sa.select(pushes.c.venue_id).distinct()):
        with isolated("flush pushes", venue_id):
            flush_pushes(runtime, venue_id)


def _finish_purges(runtime: Runtime) -> None:
    for (venue_id,) in runtime.database.all(UNCLEAN.with_only_columns(parts.c.venue_id).distinct()):
        with isolated("finish purges", venue_id):
            scrub(runtime, venue_id)


def _retrain(runtime: Runtime) -> None:
    for venue in runtime.database.all(venues.select().where(venues.c.last_part > 0)):
        with isolated("retrain", venue.id):
            if hours := settings_of(venue).retrain_every_hours:
                _analyse_unless(runtime, venue.id, jobs.c.created_at > time.time() - hours * 3600)


def _analyse_unless(
    runtime: Runtime, venue_id: str, is_recent: sa.ColumnElement[bool], owed: bool = False
) -> None:
    """Queue an analysis, unless the venue has one that is active or recent."""
    objection = sa.select(jobs.c.id).filter_by(venue_id=venue_id, kind="analysis")
    objection = objection.where(jobs.c.status.in_(ACTIVE) | is_recent)
    if not runtime.database.first(objection):
        with runtime.database.transaction() as connection:
            lock_venue(connection, venue_id)
            if not connection.execute(objection).first():
                add_analysis(connection, venue_id, owed=owed)


def _expire(runtime: Runtime) -> None:
    for venue in runtime.database.all(venues.select()):
        with isolated("expire", venue.id):
            if expire(runtime, venue):
                with runtime.database.transaction() as connection:
                    reanalyse(connection, lock_venue(connection, venue.id))


def retry_owed(runtime: Runtime) -> None:
    """A job that was owed, and failed or was cancelled, is tried until newer results are out."""
    newer = (jobs.c.venue_id == venues.c.id, jobs.c.id > venues.c.result_job_id)
    unpaid = sa.select(venues.c.id).where(
        venues.c.result_job_id.is_not(None),
        sa.exists().where(*newer, jobs.c.kind == "analysis", IS_OWED)
        | (venues.c.findings_withheld_to > venues.c.analysed_part),
    )
    for (venue_id,) in runtime.database.all(unpaid):
        lately = IS_OWED & (jobs.c.finished_at > time.time() - _OWED_RETRY_SECONDS)
        lately &= jobs.c.status != "succeeded"
        with isolated("retry owed jobs", venue_id):
            _analyse_unless(runtime, venue_id, lately, owed=True)


def _tidy_queue(runtime: Runtime) -> None:
    forget_delivered(runtime.settings)


# With the seconds between runs.
CHORES: dict[Callable[[Runtime], None], float] = {
    start_refreshes: 0.5,
    _flush_pushes: 1,
    compact: 5,
    _finish_purges: 5,
    _retrain: 5,
    _expire: 5,
    retry_owed: 30,
    sweep: 30,
    _tidy_queue: 30,
}
