"""The routes that start, show and cancel jobs."""

from functools import partial
from typing import Annotated

from fastapi import Header, Query, Response

from footpath.gateway.access.guard import TheCaller, guarded_router
from footpath.gateway.analysis import status as job_status
from footpath.gateway.analysis.requests import cancel_analysis, start_analysis
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime, public_path
from footpath.gateway.web.paging import Before, Limit
from footpath.gateway.web.waiting import Prefer, once_over, preferred_wait
from footpath.shared.schemas.api import Job
from footpath.shared.tasks.work import ACTIVE

router = guarded_router("jobs", "/v1")


def _with_advice(job: Job, response: Response) -> Job:
    if job.status in ACTIVE:
        response.headers["Retry-After"] = "1"
    return job


@router.post("/venues/{venue}/jobs", status_code=202)
def start_job(
    runtime: TheRuntime,
    venue: TheVenue,
    response: Response,
    compare: Annotated[bool, Query(description="Score every method, and publish nothing.")] = False,
    idempotency_key: Annotated[
        str, Header(max_length=256, description="For 24 hours, a repeat gets the first job.")
    ] = "",
) -> Job:
    """Analyse all that was accepted before this call. `Location` names the job."""
    job = start_analysis(runtime, venue, compare, idempotency_key.strip('"') or None)
    response.headers["Location"] = public_path(runtime, f"/v1/jobs/{job.id}")
    return _with_advice(job, response)


@router.get("/venues/{venue}/jobs")
def list_jobs(
    runtime: TheRuntime, venue: TheVenue, before: Before = None, limit: Limit = 20
) -> list[Job]:
    """The venue's jobs, newest first."""
    return job_status.list_jobs(runtime, venue.name, before, limit)


@router.get("/jobs/{job_id}")
async def get_job(
    runtime: TheRuntime, job_id: str, caller: TheCaller, response: Response, prefer: Prefer = ""
) -> Job:
    """A job's status and stages. It sends `Retry-After` until the job has ended."""
    find = partial(job_status.find_job, runtime, job_id, caller.venue)
    return _with_advice(
        await once_over(
            runtime, preferred_wait(prefer), find, lambda job: job.status not in ACTIVE
        ),
        response,
    )


@router.post("/jobs/{job_id}/cancel")
def cancel_job(runtime: TheRuntime, job_id: str, caller: TheCaller) -> Job:
    """Stop a job. The earlier results stay."""
    return cancel_analysis(runtime, job_id, caller.venue)
