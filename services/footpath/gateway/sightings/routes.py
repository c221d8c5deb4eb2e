"""The routes that take, inspect, list and withdraw uploads."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from footpath.gateway.access.guard import allow, guarded_router
from footpath.gateway.sightings import uploads
from footpath.gateway.sightings.purges import wait_for_purges
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime, public_path
from footpath.gateway.web.paging import Before, Limit
from footpath.gateway.web.waiting import Prefer, once_over, preferred_wait
from footpath.shared.domain.sightings import MAX_UPLOAD_BYTES
from footpath.shared.schemas.api import SightingsReceipt, Upload

router = guarded_router("sightings")
_TEXT = r"^[^\x00]*$"
_Filename = Annotated[str, Query(max_length=500, pattern=_TEXT)]
_Sensor = Annotated[
    str | None, Query(max_length=256, pattern=_TEXT, description="For a file that names none.")
]
_Folder = Annotated[
    str | None,
    Query(max_length=256, pattern=_TEXT, description="The sensor, unless a column may be one."),
]


@router.post(
    "/sightings",
    status_code=202,
    openapi_extra=allow("ingest", file_bytes=MAX_UPLOAD_BYTES),
)
async def upload_sightings(
    runtime: TheRuntime,
    venue: TheVenue,
    request: Request,
    response: Response,
    filename: _Filename = uploads.UNNAMED,
    sensor: _Sensor = None,
    folder: _Folder = None,
) -> Upload:
    """Send a file of sightings. It is safely stored when this answers, and read soon after."""
    described = uploads.describe_upload(venue, filename, sensor, folder)
    upload = await uploads.accept_upload(runtime, venue, request.stream(), described)
    response.headers["Location"] = public_path(
        runtime, f"/v1/venues/{venue.name}/uploads/{upload.id}"
    )
    return upload


@router.post("/inspect", openapi_extra=allow("ingest", file_bytes=uploads.MAX_INSPECTED_BYTES))
async def inspect_sightings(
    runtime: TheRuntime,
    venue: TheVenue,
    request: Request,
    filename: _Filename = uploads.UNNAMED,
    sensor: _Sensor = None,
    folder: _Folder = None,
) -> SightingsReceipt:
    """See how a file of sightings would be read, or why it would be refused. Nothing is stored."""
    described = uploads.describe_upload(venue, filename, sensor, folder)
    content = await request.body()
    return await run_in_threadpool(uploads.inspect_upload, runtime, venue, content, described)


@router.get("/uploads")
def list_uploads(
    runtime: TheRuntime, venue: TheVenue, before: Before = None, limit: Limit = 100
) -> list[Upload]:
    """The venue's uploads, newest first."""
    return uploads.list_uploads(runtime.database, venue, before, limit)


@router.get("/uploads/{upload_id}", openapi_extra=allow("ingest"))
async def get_upload(
    runtime: TheRuntime, venue: TheVenue, upload_id: str, prefer: Prefer = ""
) -> Upload:
    """Whether an upload was read, or why it was refused."""
    find = partial(uploads.find_upload, runtime.database, venue, upload_id)
    return await once_over(
        runtime, preferred_wait(prefer), find, lambda upload: upload.status != "ingesting"
    )


@router.delete("/uploads/{upload_id}", status_code=204)
async def withdraw_upload(runtime: TheRuntime, venue: TheVenue, upload_id: str) -> None:
    """Delete a wrong upload's sightings, and the stays that were made of them."""
    await run_in_threadpool(uploads.withdraw_upload, runtime, venue, upload_id)
    await wait_for_purges(runtime, venue.id)
