"""What clients are told about analyses: their stages and progress."""

from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.venues.records import find_venue, hidden_names
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Job, Stage, Status
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs, tasks, venues
from footpath.shared.tasks.presence import absent_services
from footpath.shared.tasks.services import SERVICES
from footpath.shared.tasks.work import ACTIVE


def _analyses(venue: str | None) -> sa.Select:
    columns = [column for column in jobs.c if column.name != "spec"]
    query = sa.select(*columns, venues.c.name.label("venue")).join(venues)
    return query.where(jobs.c.kind == "analysis", *[venues.c.name == venue] if venue else [])


def find_job(runtime: Runtime, job_id: str, only_venue: str | None) -> Job:
    if job := runtime.database.first(_analyses(only_venue).where(jobs.c.id == job_id)):
        return _describe(runtime, job)
    raise NotFoundError(f"There is no job {job_id!r}.")


def list_jobs(runtime: Runtime, venue: str, before: str | None, limit: int) -> list[Job]:
    query = _analyses(venue).where(*[jobs.c.id < before] if before else [])
    found = runtime.database.all(query.order_by(jobs.c.id.desc()).limit(limit))
    return [_describe(runtime, job) for job in found]


def _describe(runtime: Runtime, job: Row) -> Job:
    database = runtime.database
    # The ingest stage is the uploads that the job had to wait for.
    owners = [job.id, *job.request["waits_for"][:10_000]]
    columns = (tasks.c.service, tasks.c.status, tasks.c.started_at, tasks.c.finished_at)
    found = database.all(sa.select(*columns).where(tasks.c.job_id.in_(owners)))
    stages = [_stage(job, name, [t for t in found if t.service == name]) for name in SERVICES]
    shares = [
        stage.done / stage.total if stage.total else stage.status == "succeeded" for stage in stages
    ]
    progress = 1 if job.status == "succeeded" else min(sum(shares) / len(shares), 0.95)
    missing = []
    if job.status in ACTIVE:
        unfinished = {stage.name for stage in stages if stage.status != "succeeded"}
        missing = [service for service in absent_services(database) if service in unfinished]
    described = Job(
        **job._mapping, stages=stages, progress=round(progress, 3), missing_services=missing
    )
    if job.error:
        described.error = hidden_names(runtime, find_venue(database, job.venue)).mask_error(
            job.error
        )
    return described


def _stage(job: Row, name: str, own: Sequence[Row]) -> Stage:
    done = [task for task in own if task.status == "done"]
    status: Status = "running" if any(task.started_at for task in own) else "queued"
    if any(task.status == "failed" for task in own):
        status = "failed"
    elif len(done) == len(own) and (own or job.status == "succeeded" or name == "ingest"):
        status = "succeeded"
    elif job.status not in ACTIVE:
        status = "cancelled"
    seconds = round(sum(task.finished_at - task.started_at for task in done), 3)
    return Stage(name=name, status=status, done=len(done), total=len(own), seconds=seconds)
