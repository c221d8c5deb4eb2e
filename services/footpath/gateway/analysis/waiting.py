"""What an analysis waits for: its turn, the uploads before it, and the stays made of them."""

import sqlalchemy as sa

from footpath.gateway.jobs.queue import active_jobs, last_ended_job
from footpath.gateway.jobs.stages import JobState, NotYet, Step
from footpath.gateway.predictions.analyses import IS_PRIVACY_RERUN, AnalysisRequest
from footpath.gateway.sightings.pushes import flush_pushes
from footpath.gateway.sightings.tables import uploads
from footpath.gateway.sightings.uploads import UNNAMED, uploads_being_read
from footpath.gateway.stays.state import load_table
from footpath.gateway.venues.records import read_venue, settings_of, update_venue
from footpath.shared.errors import FootpathError, InputError
from footpath.shared.schemas.stay_table import StayTable
from footpath.shared.storage.database import Database, Row
from footpath.shared.storage.tables import jobs


def wait_for_turn(state: JobState) -> Step:
    """Begin once earlier jobs and uploads are done, and note which input the stays must reflect."""
    job, database, request = state.job, state.runtime.database, AnalysisRequest(**state.job.request)
    being_read = {upload.id for upload in database.all(uploads_being_read(job.venue_id))}
    if being_read.intersection(request.waits_for) or database.first(_earlier_jobs(job)):
        raise NotYet
    # A privacy rerun must not be held up, so it leaves a refusal to the job after it.
    if not request.privacy_rerun:
        _check_refusals(database, job)
    flush_pushes(state.runtime, job.venue_id)

    def commit(connection: sa.Connection, venue: Row) -> None:
        if connection.scalar(_earlier_jobs(job)):
            raise NotYet
        request.needs_input = venue.last_input
        connection.execute(jobs.update().filter_by(id=job.id).values(request=request.model_dump()))
        # Later uploads are no reason to keep this job waiting.
        connection.execute(update_venue(venue.id).values(catch_up_by=0))

    return Step(commit=commit)


def _earlier_jobs(job: Row) -> sa.Select:
    """Return a query for the analyses ahead of this one. In order, none overwrites a newer one."""
    is_ahead = (jobs.c.id < job.id) | (jobs.c.status == "running")
    return active_jobs(job.venue_id, "analysis").where(jobs.c.id != job.id, is_ahead)


def _check_refusals(database: Database, job: Row) -> None:
    """Fail the job if an upload since the last one was refused, because its sender got a 202."""
    last_job_at = sa.select(sa.func.coalesce(sa.func.max(jobs.c.created_at), 0)).where(
        jobs.c.venue_id == job.venue_id,
        jobs.c.kind == "analysis",
        jobs.c.id < job.id,
        ~IS_PRIVACY_RERUN,
    )
    recent = sa.select(*uploads.c["id", "filename", "status", "error"]).where(
        uploads.c.venue_id == job.venue_id,
        uploads.c.created_at.between(last_job_at.scalar_subquery(), job.created_at),
    )
    # A file that is sent again under its name replaces the refusal. One with no name cannot.
    latest = {
        upload.id if upload.filename == UNNAMED else upload.filename: upload
        for upload in database.all(recent.order_by(uploads.c.id))
    }
    for upload in latest.values():
        if upload.status == "refused":
            raise InputError(upload.error)


def wait_for_stays(state: JobState, needs_input: int) -> tuple[Row, StayTable]:
    """Return the venue and its table once that reflects the input, the places and the settings."""
    with state.runtime.database.snapshot() as connection:
        venue = read_venue(connection, state.job.venue_id)
        if venue.stays_input >= needs_input:
            table = load_table(connection, venue.id)
            has_settings = (
                table.inputs.settings.model_dump() == settings_of(venue).for_stays().model_dump()
            )
            if has_settings and table.inputs.places_key == venue.places_key:
                return venue, table
        last = last_ended_job(connection, venue.id, "catch-up")
        is_retrying = connection.scalar(active_jobs(venue.id, "catch-up"))
    if (
        last
        and last.status == "failed"
        and last.finished_at > state.job.created_at
        and not is_retrying
    ):
        raise FootpathError(last.error)
    raise NotYet
