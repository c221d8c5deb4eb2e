"""The route of the five result files."""

from fastapi import Response

from footpath.gateway.access import audit
from footpath.gateway.access.guard import TheCaller, allow, guarded_router
from footpath.gateway.dashboard.rendering import render
from footpath.gateway.predictions.exports import as_csv_columns, prediction_slices
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.stays.exports import stays_csv, visits_csv
from footpath.gateway.stays.query import StayReader
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.downloads import offers, spooled_download, streamed_download
from footpath.gateway.web.spreadsheets import csv_blocks
from footpath.shared.errors import ForbiddenError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import ResultFile

router = guarded_router("results")


@router.get(
    "/results/{name}",
    response_class=Response,
    responses=offers(".csv", ".json", ".html"),
    openapi_extra=allow("viewer"),
)
def get_result(
    runtime: TheRuntime, venue: TheVenue, caller: TheCaller, name: ResultFile
) -> Response:
    """The current stays, visits or predictions, or the last job's report, for a viewer too."""
    if name.endswith(".csv") and caller.scope != "admin":
        raise ForbiddenError("This file is about single people, and needs an admin key.")
    response = _download(runtime, venue.id, name)
    if name.endswith(".csv"):
        audit.record(runtime.database, caller, venue, "export results", name)
    return response


def _download(runtime: Runtime, venue_id: str, name: ResultFile) -> Response:
    if name in ("stays.csv", "visits.csv"):
        write = stays_csv if name == "stays.csv" else visits_csv
        return streamed_download(name, write(StayReader.open(runtime, venue_id)))
    if name == "predictions.csv":
        with reading_results(runtime, venue_id, "predictions") as published:
            slices = (as_csv_columns(one, published.report) for one in prediction_slices(published))
            return spooled_download(name, csv_blocks(slices))
    with reading_results(runtime, venue_id, "findings") as published:
        report = published.report
    is_json = name == "report.json"
    text = report.model_dump_json(indent=1) if is_json else render("report.html", report=report)
    return spooled_download(name, [text.encode()])
