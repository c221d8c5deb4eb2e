"""The route that says why a customer got each prediction."""

from functools import partial

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access.guard import allow, guarded_router
from footpath.gateway.predictions.routes import get_customer
from footpath.gateway.reasons.explanations import (
    collect_reasons,
    has_ended,
    start_explanation,
    why_late,
)
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.waiting import once_over
from footpath.shared.schemas.reasons import CustomerReasons

router = guarded_router("predictions")
_WAIT_SECONDS = 25


@router.get(
    "/customers/{customer_id:text}/reasons",
    response_model=CustomerReasons,
    openapi_extra=allow("campaign"),
)
async def get_reasons(
    runtime: TheRuntime, venue: TheVenue, request: Request, customer_id: str
) -> CustomerReasons | Response:
    """What each of a customer's predictions rests on, in words."""
    # Routes see the decoded path, in which an id that ends in "%2Freasons" looks like this route.
    if not request.scope["raw_path"].endswith(b"/reasons"):
        request.path_params["customer_id"] += "/reasons"
        return await get_customer(request)
    job_id = await run_in_threadpool(start_explanation, runtime, venue, customer_id)
    if not await once_over(runtime, _WAIT_SECONDS, partial(has_ended, runtime, job_id), bool):
        raise await run_in_threadpool(why_late, runtime)
    return await run_in_threadpool(collect_reasons, runtime, venue, customer_id, job_id)
