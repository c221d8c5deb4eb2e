"""Starting analyses by the clock: retraining, and privacy reruns that did not succeed."""

import time

import sqlalchemy as sa

from footpath.gateway.jobs.isolation import isolated
from footpath.gateway.predictions.analyses import IS_PRIVACY_RERUN, add_analysis
from footpath.gateway.sightings.tables import parts
from footpath.gateway.venues.records import changing_venue, settings_of
from footpath.gateway.venues.tables import venues
from footpath.shared.runtime import Runtime
from footpath.shared.storage.tables import jobs
from footpath.shared.tasks.work import ACTIVE

_PRIVACY_RETRY_SECONDS = 600


def retrain(runtime: Runtime) -> None:
    """Start a job in each venue whose `retrain_every_hours` have passed since its last."""
    has_sightings = sa.exists().where(parts.c.venue_id == venues.c.id)
    for venue in runtime.database.all(venues.select().where(has_sightings)):
        with isolated("retrain", venue.id):
            if hours := settings_of(venue).retrain_every_hours:
                _analyse_unless(runtime, venue.id, jobs.c.created_at > time.time() - hours * 3600)


def retry_privacy_reruns(runtime: Runtime) -> None:
    """Try a privacy rerun that failed or was cancelled again, until newer results are out."""
    newer = (jobs.c.venue_id == venues.c.id, jobs.c.id > venues.c.result_job_id)
    outstanding = sa.select(venues.c.id).where(
        venues.c.result_job_id.is_not(None),
        sa.exists().where(*newer, jobs.c.kind == "analysis", IS_PRIVACY_RERUN)
        | (venues.c.findings_withheld_to > venues.c.analysed_input),
    )
    for (venue_id,) in runtime.database.all(outstanding):
        is_recent = jobs.c.finished_at > time.time() - _PRIVACY_RETRY_SECONDS
        just_failed = IS_PRIVACY_RERUN & is_recent & (jobs.c.status != "succeeded")
        with isolated("retry a privacy rerun", venue_id):
            _analyse_unless(runtime, venue_id, just_failed, privacy_rerun=True)


def _analyse_unless(
    runtime: Runtime, venue_id: str, is_recent: sa.ColumnElement[bool], privacy_rerun: bool = False
) -> None:
    """Queue an analysis, unless the venue has one that is active or recent."""
    objection = sa.select(jobs.c.id).filter_by(venue_id=venue_id, kind="analysis")
    objection = objection.where(jobs.c.status.in_(ACTIVE) | is_recent)
    if not runtime.database.first(objection):
        with changing_venue(runtime.database, venue_id) as (connection, _):
            if not connection.scalar(objection):
                add_analysis(connection, venue_id, privacy_rerun=privacy_rerun)
