"""The routes of the patterns and the figures."""

from footpath.gateway.access.guard import allow, guarded_router
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.shared.schemas.api import Pattern
from footpath.shared.schemas.report import Figures

router = guarded_router("results")


@router.get("/patterns", openapi_extra=allow("campaign"))
def list_patterns(runtime: TheRuntime, venue: TheVenue) -> list[Pattern]:
    """The behaviour patterns that the last job found."""
    with reading_results(runtime, venue.id, "findings") as published:
        return published.report.patterns


@router.get("/figures")
def get_figures(runtime: TheRuntime, venue: TheVenue) -> Figures:
    """Visitors and visits by day and hour, dwell, places, flows and silent sensors."""
    with reading_results(runtime, venue.id, "findings") as published:
        return published.report.figures
