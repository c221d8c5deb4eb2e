"""The routes of the figures and the patterns. They name nobody."""

from collections.abc import Callable
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import Query, Response

from footpath.gateway.access.guard import TheCaller, allow, guarded_router
from footpath.gateway.access.keys import Caller
from footpath.gateway.figures.cohorts import cohorts
from footpath.gateway.figures.cross_visits import cross_visits
from footpath.gateway.figures.footfall import footfall
from footpath.gateway.figures.occupancy import occupancy
from footpath.gateway.figures.overview import overview
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.stays.history import History, current_history
from footpath.gateway.stays.query import is_being_migrated
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.venues.tables import venues
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.downloads import offers, streamed_download
from footpath.gateway.web.spreadsheets import csv_blocks
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Pattern
from footpath.shared.schemas.footfall import (
    Cohorts,
    ComparedPeriod,
    CrossVisits,
    Filters,
    Footfall,
    FootfallQuery,
    Occupancy,
    Period,
    VenueFootfall,
    VenuesFootfall,
)
from footpath.shared.schemas.report import Figures
from footpath.shared.storage.database import Row
from footpath.shared.threads import thread_count

router = guarded_router("figures")
all_venues_router = guarded_router("figures", "/v1")
# Figures take turns on half of the cores, which leaves the rest for lookups and bounds the memory.
_TURNS = CapacityLimiter(max(thread_count() // 2, 1))


async def _ask[Question, Answer](
    runtime: Runtime,
    venue: Row,
    caller: Caller,
    answer: Callable[[History, Question, bool], Answer],
    question: Question,
) -> Answer:
    return await to_thread.run_sync(
        lambda: answer(current_history(runtime, venue), question, caller.scope == "viewer"),
        limiter=_TURNS,
    )


@router.get("/footfall", openapi_extra=allow("viewer"))
async def get_footfall(
    runtime: TheRuntime,
    venue: TheVenue,
    caller: TheCaller,
    query: Annotated[FootfallQuery, Query()],
) -> Footfall:
    """Visitors and visits for a period: in all, by time or place, and against another period."""
    return await _ask(runtime, venue, caller, footfall, query)


@router.get(
    "/footfall.csv",
    response_class=Response,
    responses=offers(".csv"),
    openapi_extra=allow("viewer"),
)
async def get_footfall_csv(
    runtime: TheRuntime,
    venue: TheVenue,
    caller: TheCaller,
    query: Annotated[FootfallQuery, Query()],
) -> Response:
    """The same rows as CSV or, without `by`, the totals. A compared period's rows follow."""
    found = await _ask(runtime, venue, caller, footfall, query)
    return streamed_download("footfall.csv", csv_blocks([found.as_frame()]))


@router.get("/cross-visits", openapi_extra=allow("viewer"))
async def get_cross_visits(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, filters: Annotated[Filters, Query()]
) -> CrossVisits:
    """Where else the visitors of a place, a category or a floor go in the period."""
    return await _ask(runtime, venue, caller, cross_visits, filters)


@router.get("/occupancy", openapi_extra=allow("viewer"))
async def get_occupancy(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, filters: Annotated[Filters, Query()]
) -> Occupancy:
    """People present in each hour of the day, and now."""
    return await _ask(runtime, venue, caller, occupancy, filters)


@router.get("/cohorts", openapi_extra=allow("viewer"))
async def get_cohorts(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, filters: Annotated[Filters, Query()]
) -> Cohorts:
    """How many come back, by the month of their first visit."""
    return await _ask(runtime, venue, caller, cohorts, filters)


@router.get("/figures", openapi_extra=allow("viewer"))
async def get_figures(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, period: Annotated[Period, Query()]
) -> Figures:
    """The report's figures for a period: days, hours, dwell, places, flows, gaps and changes."""
    if is_being_migrated(venue) and period == Period():
        return await to_thread.run_sync(_last_jobs_figures, runtime, venue)
    return await _ask(runtime, venue, caller, overview, period)


def _last_jobs_figures(runtime: Runtime, venue: Row) -> Figures:
    with reading_results(runtime, venue.id, "findings") as published:
        return published.report.figures


@router.get("/patterns", openapi_extra=allow("campaign", "viewer"))
def list_patterns(runtime: TheRuntime, venue: TheVenue) -> list[Pattern]:
    """The behaviour patterns that the last job found."""
    with reading_results(runtime, venue.id, "findings") as published:
        return published.report.patterns


@all_venues_router.get("/footfall", openapi_extra=allow("viewer"))
async def compare_venues(
    runtime: TheRuntime, caller: TheCaller, period: Annotated[ComparedPeriod, Query()]
) -> VenuesFootfall:
    """The totals of each venue that the key may see, by name."""
    wanted = venues.select().where(*[venues.c.name == caller.venue] if caller.venue else [])
    query, found = FootfallQuery(**period.model_dump()), []
    for venue in await to_thread.run_sync(runtime.database.all, wanted.order_by(venues.c.name)):
        own = await _ask(runtime, venue, caller, footfall, query)
        found.append(VenueFootfall(venue=venue.name, **dict(own)))
    return VenuesFootfall(venues=found)
