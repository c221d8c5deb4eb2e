"""Starting and ending jobs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from footpath.gateway.analysis.status import find_job
from footpath.gateway.venues.records import lock_venue
from footpath.gateway.web.signals import wake
from footpath.shared.errors import ConflictError, InputError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Job, Status
from footpath.shared.schemas.tasks import AnalysisRequest
from footpath.shared.storage.database import Row, new_id
from footpath.shared.storage.tables import jobs, tasks, uploads
from footpath.shared.tasks.services import service_of
from footpath.shared.tasks.work import ACTIVE

FIRST_STEP = "start"
IDEMPOTENCY_HOURS = 24
IS_OWED = jobs.c.request["owed"].as_boolean().is_(True)


@dataclass
class NewTask:
    name: str
    shard: int = 0
    arguments: dict[str, Any] = field(default_factory=dict)


def add_job(
    connection: sa.Connection, venue_id: str, kind: str, request: dict[str, Any], **more: Any
) -> str:
    row = {
        "id": new_id(),
        "status": "queued",
        "step": FIRST_STEP,
        "created_at": time.time(),
        **more,
    }
    connection.execute(jobs.insert().values(venue_id=venue_id, kind=kind, request=request, **row))
    return row["id"]


def add_tasks(connection: sa.Connection, job_id: str, new: Sequence[NewTask]) -> None:
    common = {"job_id": job_id, "status": "pending", "due_at": 0}
    rows = [{"id": new_id(), "service": service_of(t.name), **common, **vars(t)} for t in new]
    if rows:
        connection.execute(tasks.insert(), rows)


def active_analyses(venue_id: str) -> sa.Select:
    """A query for their ids."""
    own = sa.select(jobs.c.id).filter_by(venue_id=venue_id, kind="analysis")
    return own.where(jobs.c.status.in_(ACTIVE))


def uploads_being_read(venue_id: str) -> sa.Select:
    """A query for their ids."""
    return sa.select(uploads.c.id).filter_by(venue_id=venue_id, status="ingesting")


def add_analysis(
    connection: sa.Connection,
    venue_id: str,
    *,
    compare: bool = False,
    owed: bool = False,
    idempotency_key: str | None = None,
) -> str:
    """Queue an analysis of all that was accepted so far. The venue must be locked."""
    waits_for = list(connection.scalars(uploads_being_read(venue_id)))
    request = AnalysisRequest(waits_for=waits_for, compare=compare, owed=owed).model_dump()
    return add_job(connection, venue_id, "analysis", request, idempotency_key=idempotency_key)


def reanalyse(connection: sa.Connection, venue: Row) -> None:
    """Have a job replace results that hold what they may no longer. The venue must be locked."""
    active = active_analyses(venue.id)
    has_results = venue.result_job_id or connection.execute(active).first()
    waiting = active.filter_by(status="queued").where(IS_OWED)
    if has_results and not connection.execute(waiting).first():
        add_analysis(connection, venue.id, owed=True)


def start_analysis(runtime: Runtime, venue: Row, compare: bool, idempotency_key: str | None) -> Job:
    repeated = jobs.select().filter_by(venue_id=venue.id, idempotency_key=idempotency_key)
    repeated = repeated.where(jobs.c.created_at > time.time() - IDEMPOTENCY_HOURS * 3600)
    with runtime.database.transaction() as connection:
        lock_venue(connection, venue.id)
        first = connection.execute(repeated).first() if idempotency_key else None
        if first and first.request["compare"] != compare:
            raise InputError("This Idempotency-Key was used for a different request.")
        if first:
            job_id = first.id
        else:
            job_id = add_analysis(
                connection, venue.id, compare=compare, idempotency_key=idempotency_key
            )
    wake.set()
    return find_job(runtime, job_id, None)


def end_job(
    connection: sa.Connection, job_id: str, status: Status, error: str | None = None
) -> bool:
    """End a job and drop its unfinished tasks. False if it had already ended."""
    active = jobs.update().where(jobs.c.id == job_id, jobs.c.status.in_(ACTIVE))
    ending = active.values(status=status, error=error, finished_at=time.time())
    if not connection.execute(ending).rowcount:
        return False
    unfinished = tasks.update().where(
        tasks.c.job_id == job_id, tasks.c.status.not_in(("done", "failed"))
    )
    connection.execute(unfinished.values(status="dropped"))
    return True


def cancel_job(runtime: Runtime, job_id: str, only_venue: str | None) -> Job:
    find_job(runtime, job_id, only_venue)
    with runtime.database.transaction() as connection:
        end_job(connection, job_id, "cancelled")
    job = find_job(runtime, job_id, only_venue)
    if job.status != "cancelled":
        raise ConflictError(f"The job has already {job.status}.")
    return job
