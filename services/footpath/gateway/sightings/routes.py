from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from footpath.gateway.access.guard import TheVenue, allow, guarded_router, public_path
from footpath.gateway.sightings import uploads
from footpath.gateway.web.paging import Before, Limit
from footpath.gateway.web.waiting import Prefer, once_over
from footpath.shared.domain.sightings import MAX_UPLOAD_BYTES
from footpath.shared.runtime import get_runtime
from footpath.shared.schemas.api import Upload

router = guarded_router("sightings")
_TEXT = r"^[^\x00]*$"


@router.post(
    "/sightings",
    status_code=202,
    openapi_extra=allow("ingest", file_bytes=MAX_UPLOAD_BYTES),
)
async def upload_sightings(
    venue: TheVenue,
    request: Request,
    response: Response,
    filename: Annotated[str, Query(max_length=500, pattern=_TEXT)] = "upload",
    sensor: Annotated[
        str | None, Query(max_length=256, pattern=_TEXT, description="For a file that names none.")
    ] = None,
) -> Upload:
    """Send a file of sightings. It is safely stored when this answers, and read soon after."""
    upload = await uploads.accept_upload(get_runtime(), venue, request.stream(), filename, sensor)
    response.headers["Location"] = public_path(f"/v1/venues/{venue.name}/uploads/{upload.id}")
    return upload


@router.get("/uploads")
def list_uploads(venue: TheVenue, before: Before = None, limit: Limit = 100) -> list[Upload]:
    """The venue's uploads, newest first."""
    return uploads.list_uploads(get_runtime().database, venue, before, limit)


@router.get("/uploads/{upload_id}", openapi_extra=allow("ingest"))
async def get_upload(venue: TheVenue, upload_id: str, prefer: Prefer = "") -> Upload:
    """Whether an upload was read, or why it was refused."""
    find = partial(uploads.find_upload, get_runtime().database, venue, upload_id)
    return await once_over(prefer, find, lambda upload: upload.status != "ingesting")


@router.delete("/uploads/{upload_id}", status_code=204)
def withdraw_upload(venue: TheVenue, upload_id: str) -> None:
    """Delete a wrong upload's sightings. The next job's results will be without them."""
    uploads.withdraw_upload(get_runtime(), venue, upload_id)
