"""Queueing the analyses that make a venue's predictions."""

import sqlalchemy as sa
from pydantic import BaseModel

from footpath.gateway.jobs.queue import active_jobs, add_job
from footpath.gateway.sightings.uploads import uploads_being_read
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import jobs

IS_PRIVACY_RERUN = jobs.c.request["privacy_rerun"].as_boolean().is_(True)


class AnalysisRequest(BaseModel):
    # The uploads that were still being read when the job was asked for.
    waits_for: list[str]
    # True to score every method and publish nothing.
    compare: bool = False
    # True if the published results still contain erased, expired or sensitive data.
    privacy_rerun: bool = False
    # Set when the job's turn comes: the input that the stays table must reflect.
    needs_input: int = 0


def add_analysis(
    connection: sa.Connection,
    venue_id: str,
    *,
    compare: bool = False,
    privacy_rerun: bool = False,
    idempotency_key: str | None = None,
) -> str:
    """Queue an analysis of all that was accepted so far. The venue must be locked."""
    waits_for = list(connection.scalars(uploads_being_read(venue_id)))
    request = AnalysisRequest(waits_for=waits_for, compare=compare, privacy_rerun=privacy_rerun)
    return add_job(connection, venue_id, "analysis", request, idempotency_key=idempotency_key)


def request_privacy_rerun(connection: sa.Connection, venue: Row) -> None:
    """Have a job replace the results, unless one already waits to. The venue must be locked."""
    active = active_jobs(venue.id, "analysis")
    has_results = venue.result_job_id or connection.scalar(active)
    waiting = active.filter_by(status="queued").where(IS_PRIVACY_RERUN)
    if has_results and not connection.scalar(waiting):
        add_analysis(connection, venue.id, privacy_rerun=True)
