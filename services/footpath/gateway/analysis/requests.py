"""Starting and cancelling an analysis at a client's request."""

import time

from footpath.gateway.analysis.status import find_job
from footpath.gateway.jobs.queue import clean_up_after, end_job
from footpath.gateway.predictions.analyses import AnalysisRequest, add_analysis
from footpath.gateway.venues.records import changing_venue, find_venue
from footpath.shared.errors import ConflictError, InputError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Job
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs

IDEMPOTENCY_HOURS = 24


def start_analysis(runtime: Runtime, venue: Row, compare: bool, idempotency_key: str | None) -> Job:
    """Queue an analysis, or return the one that was started with the same key."""
    repeated = jobs.select().filter_by(venue_id=venue.id, idempotency_key=idempotency_key)
    repeated = repeated.where(jobs.c.created_at > time.time() - IDEMPOTENCY_HOURS * 3600)
    with changing_venue(runtime.database, venue.id) as (connection, _):
        first = connection.execute(repeated).first() if idempotency_key else None
        if first and AnalysisRequest(**first.request).compare != compare:
            raise InputError("This Idempotency-Key was used for a different request.")
        if first:
            job_id = first.id
        else:
            job_id = add_analysis(
                connection, venue.id, compare=compare, idempotency_key=idempotency_key
            )
    return find_job(runtime, job_id, None)


def cancel_analysis(runtime: Runtime, job_id: str, only_venue: str | None) -> Job:
    venue = find_venue(runtime.database, find_job(runtime, job_id, only_venue).venue)
    with changing_venue(runtime.database, venue.id) as (connection, _):
        end_job(connection, job_id, "cancelled")
    job = find_job(runtime, job_id, only_venue)
    if job.status != "cancelled":
        raise ConflictError(f"The job has already {job.status}.")
    clean_up_after(runtime, venue.id, job_id)
    return job
