"""What clients are told about analyses: their stages and their progress."""

from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.analysis.plan import ANALYSIS
from footpath.gateway.jobs.queue import NOT_BEGUN, active_jobs
from footpath.gateway.predictions.analyses import AnalysisRequest
from footpath.gateway.sightings.uploads import uploads_being_read
from footpath.gateway.venues.records import find_venue, hidden_names
from footpath.gateway.venues.tables import venues
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Job, Stage, Status
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.presence import absent_services
from footpath.shared.tasks.services import SERVICES
from footpath.shared.tasks.work import ACTIVE

_MOST_UPLOADS_SHOWN = 10_000


def _analyses(venue: str | None) -> sa.Select:
    columns = [column for column in jobs.c if column.name != "spec"]
    query = sa.select(*columns, venues.c.name.label("venue")).join(venues)
    return query.where(jobs.c.kind == "analysis", *[venues.c.name == venue] if venue else [])


def find_job(runtime: Runtime, job_id: str, only_venue: str | None) -> Job:
    if found := _describe_all(runtime, _analyses(only_venue).where(jobs.c.id == job_id)):
        return found[0]
    raise NotFoundError(f"There is no job {job_id!r}.")


def list_jobs(runtime: Runtime, venue: str, before: str | None, limit: int) -> list[Job]:
    query = _analyses(venue).where(*[jobs.c.id < before] if before else [])
    return _describe_all(runtime, query.order_by(jobs.c.id.desc()).limit(limit))


def _describe_all(runtime: Runtime, query: sa.Select) -> list[Job]:
    with runtime.database.snapshot() as connection:
        found = [_describe(connection, job) for job in connection.execute(query).all()]
    for job in found:
        if job.missing_services:
            absent = absent_services(runtime.database)
            job.missing_services = [name for name in job.missing_services if name in absent]
        if job.error:
            job.error = hidden_names(runtime, find_venue(runtime.database, job.venue)).mask_error(
                job.error
            )
    return found


def _describe(connection: sa.Connection, job: Row) -> Job:
    """Return the job, with every service that it still needs as `missing_services`."""
    # The ingest stage is the reading of the uploads that the job had to wait for.
    uploads = AnalysisRequest(**job.request).waits_for[:_MOST_UPLOADS_SHOWN]
    columns = tasks.c["service", "status", "started_at", "finished_at"]
    own = connection.execute(
        sa.select(*columns).where(tasks.c.job_id.in_([job.id, *uploads]))
    ).all()
    begun = len(ANALYSIS.stages) - len(ANALYSIS.stages_after(job.stage))
    # A stage of the API is a service, which is done only when no later stage of the plan uses it.
    to_come = {service for stage in ANALYSIS.stages[begun:] for service in stage.services}
    if job.status == "succeeded":
        to_come = set()
    elif job.stage == NOT_BEGUN and set(connection.scalars(uploads_being_read(job.venue_id))) & set(
        uploads
    ):
        to_come.add("ingest")
    stages = [
        _stage(job, name, [task for task in own if task.service == name], name in to_come)
        for name in SERVICES
    ]
    needed = {stage.name for stage in stages if stage.status != "succeeded"}
    catching_up = tasks.c.job_id.in_(active_jobs(job.venue_id, "catch-up")) & (
        tasks.c.status != "done"
    )
    if job.status in ACTIVE and "sessionizer" in to_come:
        needed.update(connection.scalars(sa.select(tasks.c.service).where(catching_up)))
    return Job(
        **job._mapping,
        stages=stages,
        progress=1 if job.status == "succeeded" else round(begun / (len(ANALYSIS.stages) + 1), 3),
        missing_services=[name for name in SERVICES if name in needed and job.status in ACTIVE],
    )


def _stage(job: Row, service: str, own: Sequence[Row], has_more_to_come: bool) -> Stage:
    done = [task for task in own if task.status == "done"]
    # The sessionizer is at work for the job while the stays catch up.
    has_begun = any(task.started_at for task in own) or (
        service == "sessionizer" and job.stage != NOT_BEGUN
    )
    status: Status = "running" if has_begun else "queued"
    if any(task.status == "failed" for task in own):
        status = "failed"
    elif not has_more_to_come and (service == "ingest" or len(done) == len(own)):
        status = "succeeded"
    elif job.status not in ACTIVE:
        status = "cancelled"
    seconds = round(sum(task.finished_at - task.started_at for task in done), 3)
    return Stage(name=service, status=status, done=len(done), total=len(own), seconds=seconds)
