"""The routes of audiences."""

import datetime as dt
from typing import Annotated, Literal

from fastapi import Path, Query, Response

from footpath.gateway.access import audit
from footpath.gateway.access.guard import TheCaller, allow, guarded_router
from footpath.gateway.audiences import saved
from footpath.gateway.audiences.uplift import measure_uplift
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime
from footpath.gateway.web.downloads import offers, spooled_download
from footpath.shared.schemas.api import VENUE_NAME
from footpath.shared.schemas.audiences import (
    Audience,
    AudienceRule,
    AudienceSize,
    SavedAudience,
    Uplift,
)

router = guarded_router("audiences")
_CAMPAIGN = allow("campaign")
AudienceName = Annotated[str, Path(pattern=VENUE_NAME, examples=["spring-fashion"])]


@router.get("/audiences", openapi_extra=_CAMPAIGN)
def list_audiences(runtime: TheRuntime, venue: TheVenue) -> list[SavedAudience]:
    """The saved audiences and their rules."""
    return saved.list_audiences(runtime, venue)


@router.post("/audience-previews", openapi_extra=_CAMPAIGN)
def preview_audience(runtime: TheRuntime, venue: TheVenue, rule: AudienceRule) -> AudienceSize:
    """The size that an audience with this rule would have. Nothing is saved."""
    return saved.preview(runtime, venue, rule)


@router.put("/audiences/{name}", openapi_extra=_CAMPAIGN)
def put_audience(
    runtime: TheRuntime, venue: TheVenue, name: AudienceName, rule: AudienceRule
) -> Audience:
    """Save a rule under a name. Its members follow the latest predictions."""
    return saved.save_audience(runtime, venue, name, rule)


@router.get("/audiences/{name}", openapi_extra=_CAMPAIGN)
def get_audience(runtime: TheRuntime, venue: TheVenue, name: AudienceName) -> Audience:
    """An audience's rule and its size now."""
    rule = AudienceRule(**saved.find_audience(runtime.database, venue, name).rule)
    return saved.describe(runtime, venue, name, rule)


@router.delete("/audiences/{name}", status_code=204, openapi_extra=_CAMPAIGN)
def delete_audience(runtime: TheRuntime, venue: TheVenue, name: AudienceName) -> None:
    """Forget an audience."""
    saved.delete_audience(runtime.database, venue, name)


@router.get(
    "/audiences/{name}/members.{suffix}",
    response_class=Response,
    responses=offers(".csv", ".jsonl"),
    openapi_extra=_CAMPAIGN,
)
def export_audience(
    runtime: TheRuntime,
    venue: TheVenue,
    caller: TheCaller,
    name: AudienceName,
    suffix: Literal["csv", "jsonl"],
) -> Response:
    """The members, without the control group. The export is logged."""
    file = spooled_download(f"{name}.{suffix}", saved.export_members(runtime, venue, name, suffix))
    audit.record(runtime.database, caller, venue, "export audience", name)
    return file


@router.get("/audiences/{name}/uplift", openapi_extra=_CAMPAIGN)
def get_uplift(
    runtime: TheRuntime,
    venue: TheVenue,
    name: AudienceName,
    since: Annotated[
        dt.date, Query(description="The day of the campaign.", examples=["2026-03-16"])
    ],
) -> Uplift:
    """Whether those contacted came back, from that day on, more often than the control group."""
    return measure_uplift(runtime, venue, name, since)
