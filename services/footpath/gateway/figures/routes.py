import json
from collections.abc import Callable
from typing import IO, Any

from fastapi import Response

from footpath.gateway.access import audit
from footpath.gateway.access.guard import TheCaller, TheVenue, allow, guarded_router
from footpath.gateway.dashboard.rendering import render
from footpath.gateway.figures import exports
from footpath.gateway.predictions.published import Published, reading_results
from footpath.gateway.web.downloads import download, offers
from footpath.shared.runtime import get_runtime
from footpath.shared.schemas.api import Pattern, ResultFile, ResultKind

router = guarded_router("results")
_WRITERS: dict[ResultFile, Callable[[Published, IO[bytes]], object]] = {
    "predictions.csv": exports.write_predictions,
    "stays.csv": exports.write_stays,
    "visits.csv": exports.write_visits,
    "report.json": lambda published, file: file.write(
        json.dumps(published.report, indent=1).encode()
    ),
    "report.html": lambda published, file: file.write(
        render("report.html", report=published.report).encode()
    ),
}
_KINDS: dict[ResultFile, ResultKind] = {
    "predictions.csv": "predictions",
    "report.json": "findings",
    "report.html": "findings",
}


@router.get("/results/{name}", response_class=Response, responses=offers(".csv", ".json", ".html"))
def get_result(venue: TheVenue, caller: TheCaller, name: ResultFile) -> Response:
    """One of the last job's five files."""
    with reading_results(get_runtime(), venue.id, _KINDS.get(name)) as published:
        response = download(name, lambda file: _WRITERS[name](published, file))
    if name.endswith(".csv"):
        audit.record(get_runtime().database, caller, venue, "export results", name)
    return response


@router.get("/patterns", openapi_extra=allow("campaign"))
def list_patterns(venue: TheVenue) -> list[Pattern]:
    """The behaviour patterns that the last job found."""
    with reading_results(get_runtime(), venue.id, "findings") as published:
        return published.report["patterns"]


@router.get("/figures")
def get_figures(venue: TheVenue) -> dict[str, Any]:
    """Visitors and visits by day and hour, dwell, places, flows and silent sensors."""
    with reading_results(get_runtime(), venue.id, "findings") as published:
        return published.report["figures"]
