"""The routes that campaign systems poll: lookups and the change feed."""

import hashlib
from typing import Annotated, Any

from fastapi import Query, Request, Response

from footpath.gateway.access.guard import allow, guarded_router
from footpath.gateway.predictions import feed
from footpath.gateway.venues.dependencies import TheVenue
from footpath.gateway.web.dependencies import TheRuntime, read_quickly, runtime_of
from footpath.shared.schemas.api import MAX_BATCH, MAX_PAGE, Batch, BatchRequest, Changes, Customer
from footpath.shared.schemas.settings import Name

router = guarded_router("predictions")
_JSON = "application/json"
_UNCHANGED: dict[int | str, Any] = {304: {"description": "The ETag in `If-None-Match` is current"}}
_TOO_LONG: dict[int | str, Any] = {
    400: {"description": "The HTTP server refuses a URL over 64 KiB", "content": {"text/plain": {}}}
}


def _tagged(request: Request, body: str) -> Response:
    content = body.encode()
    headers = {"ETag": f'"{hashlib.blake2b(content, digest_size=12).hexdigest()}"'}
    known = request.headers.get("if-none-match", "")
    if request.method == "GET" and (headers["ETag"] in known or known == "*"):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_JSON)


@router.get(
    "/customers/{customer_id:text}",
    response_model=Customer,
    responses=_UNCHANGED,
    # Declared here, since having FastAPI check them would slow the busiest route.
    openapi_extra=allow("campaign")
    | {
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in ("venue", "customer_id")
        ]
    },
)
async def get_customer(request: Request) -> Response:
    """One customer's attributes and patterns."""
    runtime, path = await runtime_of(request), request.path_params
    return _tagged(
        request, await read_quickly(runtime, feed.look_up, path["venue"], path["customer_id"])
    )


@router.get(
    "/customers",
    response_model=Batch,
    responses=_UNCHANGED | _TOO_LONG,
    openapi_extra=allow("campaign"),
)
def get_customers(
    runtime: TheRuntime,
    venue: TheVenue,
    request: Request,
    ids: Annotated[list[Name], Query(alias="id", max_length=MAX_BATCH)],
) -> Response:
    """Several customers: `?id=A&id=B`."""
    return _tagged(request, feed.look_up_many(runtime.database, venue, ids).model_dump_json())


@router.post("/customers/lookup", response_model=Batch, openapi_extra=allow("campaign"))
def look_up_customers(
    runtime: TheRuntime, venue: TheVenue, request: Request, wanted: BatchRequest
) -> Response:
    """Several customers, for more ids than fit in a URL."""
    return get_customers(runtime, venue, request, wanted.customer_ids)


@router.get("/predictions", response_model=Changes, openapi_extra=allow("campaign"))
def list_changes(
    runtime: TheRuntime,
    venue: TheVenue,
    cursor: Annotated[str | None, Query(description="The last `next_cursor`, if any.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
) -> Response:
    """The change feed. A client that applies each item in turn ends with the server's state.

    410 means that the cursor has expired: start again without one.
    """
    return Response(feed.changes(runtime.database, venue.id, cursor, limit), media_type=_JSON)
