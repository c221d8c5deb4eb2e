"""Adding jobs and their tasks, and ending them."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from footpath.gateway.jobs.stages import NewTask
from footpath.gateway.venues.pins import delete_unused, pin
from footpath.gateway.venues.tables import pins
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Status
from footpath.shared.storage.database import Row, new_id
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.tables import jobs, tasks
from footpath.shared.tasks.services import service_of
from footpath.shared.tasks.work import ACTIVE

# The `stage` of a job until its first has begun.
NOT_BEGUN = "start"
# A job that the gateway started by itself, and that failed, is tried again after this long.
_RETRY_SECONDS = 60


class UpdateRequest(BaseModel):
    """The request of a job that the gateway starts because the venue's inputs have changed."""

    last_input: int


def add_job(
    connection: sa.Connection, venue_id: str, kind: str, request: BaseModel, **more: Any
) -> str:
    """Queue a job, and return its id. `more` are values for its other columns."""
    row = {
        "id": new_id(),
        "status": "queued",
        "stage": NOT_BEGUN,
        "created_at": time.time(),
        **more,
    }
    connection.execute(
        jobs.insert().values(venue_id=venue_id, kind=kind, request=request.model_dump(), **row)
    )
    return row["id"]


def add_tasks(connection: sa.Connection, job_id: str, new: Sequence[NewTask]) -> None:
    rows = [
        {
            "id": new_id(),
            "job_id": job_id,
            "name": task.name,
            "service": service_of(task.name),
            "shard": task.shard,
            "arguments": task.arguments.model_dump(mode="json") if task.arguments else {},
            "status": "pending",
            "due_at": 0,
        }
        for task in new
    ]
    if rows:
        connection.execute(tasks.insert(), rows)


def active_jobs(venue_id: str | sa.ColumnElement[str], kind: str) -> sa.Select:
    """Return a query for the ids of a venue's queued and running jobs of one kind."""
    return sa.select(jobs.c.id).where(
        jobs.c.venue_id == venue_id, jobs.c.kind == kind, jobs.c.status.in_(ACTIVE)
    )


def last_ended_job(connection: sa.Connection, venue_id: str, kind: str) -> Row | None:
    columns = jobs.c["id", "status", "request", "error", "finished_at"]
    ended = sa.select(*columns).filter_by(venue_id=venue_id, kind=kind)
    ended = ended.where(jobs.c.status.not_in(ACTIVE))
    return connection.execute(ended.order_by(jobs.c.id.desc()).limit(1)).first()


def may_start_update(connection: sa.Connection, venue: Row, kind: str) -> bool:
    """Return False while such a job is active, or has just failed on the same inputs."""
    if connection.scalar(active_jobs(venue.id, kind)):
        return False
    last = last_ended_job(connection, venue.id, kind)
    if not last or last.status != "failed" or last.finished_at < time.time() - _RETRY_SECONDS:
        return True
    return UpdateRequest(**last.request).last_input < venue.last_input


def end_job(
    connection: sa.Connection, job_id: str, status: Status, error: str | None = None
) -> bool:
    """End a job and drop its unfinished tasks. Return False if it had already ended."""
    active = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
    ending = active.values(status=status, error=error, finished_at=time.time())
    if not connection.execute(ending).rowcount:
        return False
    unfinished = tasks.update().where(
        tasks.c.job_id == job_id, tasks.c.status.not_in(("done", "failed"))
    )
    connection.execute(unfinished.values(status="dropped"))
    return True


def clean_up_after(runtime: Runtime, venue_id: str, job_id: str) -> None:
    """Delete an ended job's working files, and the objects that only it still pinned."""
    runtime.store.delete_folder(JobFiles(venue_id, job_id).work)
    if runtime.database.first(pins.select().filter_by(venue_id=venue_id, holder=job_id)):
        with runtime.database.transaction() as connection:
            released = pin(connection, venue_id, job_id, [])
        delete_unused(runtime, venue_id, released)
