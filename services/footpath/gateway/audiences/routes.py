import datetime as dt
from functools import partial
from typing import Annotated, Literal

from fastapi import Path, Query, Response

from footpath.gateway.access import audit
from footpath.gateway.access.guard import TheCaller, TheVenue, allow, guarded_router
from footpath.gateway.audiences import saved
from footpath.gateway.audiences.uplift import measure_uplift
from footpath.gateway.web.downloads import download, offers
from footpath.shared.runtime import get_runtime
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
def list_audiences(venue: TheVenue) -> list[SavedAudience]:
    """The saved audiences and their rules."""
    return saved.list_audiences(get_runtime(), venue)


@router.post("/audience-previews", openapi_extra=_CAMPAIGN)
def preview_audience(venue: TheVenue, rule: AudienceRule) -> AudienceSize:
    """The size that an audience with this rule would have. Nothing is saved."""
    return saved.preview(get_runtime(), venue, rule)


@router.put("/audiences/{name}", openapi_extra=_CAMPAIGN)
def put_audience(venue: TheVenue, name: AudienceName, rule: AudienceRule) -> Audience:
    """Save a rule under a name. Its members follow the latest answers."""
    return saved.save_audience(get_runtime(), venue, name, rule)


@router.get("/audiences/{name}", openapi_extra=_CAMPAIGN)
def get_audience(venue: TheVenue, name: AudienceName) -> Audience:
    """An audience's rule and its size now."""
    rule = AudienceRule(**saved.find_audience(get_runtime().database, venue, name).rule)
    return saved.describe(get_runtime(), venue, name, rule)


@router.delete("/audiences/{name}", status_code=204, openapi_extra=_CAMPAIGN)
def delete_audience(venue: TheVenue, name: AudienceName) -> None:
    """Forget an audience."""
    saved.delete_audience(get_runtime().database, venue, name)


@router.get(
    "/audiences/{name}/members.{suffix}",
    response_class=Response,
    responses=offers(".csv", ".jsonl"),
    openapi_extra=_CAMPAIGN,
)
def export_audience(
    venue: TheVenue, caller: TheCaller, name: AudienceName, suffix: Literal["csv", "jsonl"]
) -> Response:
    """The members, without the control group. The export is logged."""
    file = download(
        f"{name}.{suffix}", partial(saved.export_members, get_runtime(), venue, name, suffix)
    )
    audit.record(get_runtime().database, caller, venue, "export audience", name)
    return file


@router.get("/audiences/{name}/uplift", openapi_extra=_CAMPAIGN)
def get_uplift(
    venue: TheVenue,
    name: AudienceName,
    since: Annotated[
        dt.date, Query(description="The day of the campaign.", examples=["2026-03-16"])
    ],
) -> Uplift:
    """Whether those contacted came back, from that day on, more often than the control group."""
    return measure_uplift(get_runtime(), venue, name, since)
