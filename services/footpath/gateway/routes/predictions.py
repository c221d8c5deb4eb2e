from typing import Annotated

from fastapi import Query, Request, Response

from footpath.gateway.access import TheVenue, allow, guarded_router, read_quickly
from footpath.gateway.results import feed
from footpath.shared.runtime import get_runtime
from footpath.shared.schemas import MAX_PAGE, Changes, Customer

router = guarded_router("predictions")
_JSON = "application/json"


@router.get("/predictions", response_model=Changes, openapi_extra=allow("campaign"))
def list_changes(
    venue: TheVenue,
    cursor: Annotated[str | None, Query(description="The last `next_cursor`, if any.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1000,
) -> Response:
    """The change feed. A client that applies each item in turn ends with the server's state.

    410 means that the cursor has expired: start again without one.
    """
    return Response(feed.changes(get_runtime().database, venue.id, cursor, limit), media_type=_JSON)


@router.get(
    "/customers/{customer_id:path}", response_model=Customer, openapi_extra=allow("campaign")
)
async def get_customer(venue: str, customer_id: str, request: Request) -> Response:
    """One customer's attributes and patterns."""
    return Response(await read_quickly(feed.look_up, venue, customer_id), media_type=_JSON)
