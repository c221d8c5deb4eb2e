"""The routes that set up vendors' feeds and take their pushes."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from starlette.types import Message, Receive, Scope, Send

from footpath.gateway.access.guard import guarded_router
from footpath.gateway.access.limits import check_rate, with_body_limit
from footpath.gateway.sightings import feeds
from footpath.gateway.sightings.push_batches import store_in_a_batch
from footpath.gateway.venues.dependencies import TheVenue, VenueName
from footpath.gateway.web.dependencies import TheRuntime, read_quickly
from footpath.shared.schemas.api import FeedSettings, PushReceipt, Vendor


class _ClosingRoute(APIRoute):
    """Closes the connection after each reply, errors too.

    reelyActive's webhook never reads a reply, and so opens a new connection for every post. If
    those stayed open, they would soon use up the gateway's file descriptors.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_close(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"connection", b"close")]
            await send(message)

        await super().handle(scope, receive, send_and_close)


router = guarded_router("feeds")
# These are checked by the vendor's own secret, and take no key.
vendors_router = APIRouter(prefix="/v1/venues/{venue}", tags=["feeds"], route_class=_ClosingRoute)
# A push this small is read sooner than a thread can be woken.
_SMALL_PUSH_BYTES = 16_384
_PAYLOAD = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}


@router.put("/feeds/{vendor}", status_code=204)
def configure_feed(
    runtime: TheRuntime, venue: TheVenue, vendor: Vendor, settings: FeedSettings
) -> None:
    """Let a vendor push sightings, with this secret."""
    feeds.configure_feed(runtime.database, venue, vendor, settings)


@router.delete("/feeds/{vendor}", status_code=204)
def remove_feed(runtime: TheRuntime, venue: TheVenue, vendor: Vendor) -> None:
    """Stop taking a vendor's pushes. Those already taken stay."""
    feeds.remove_feed(runtime.database, venue, vendor)


@vendors_router.get("/feeds/{vendor}", response_class=PlainTextResponse)
def validate_feed(runtime: TheRuntime, venue: VenueName, vendor: Vendor) -> str:
    """The validator that Meraki asks for before it pushes."""
    return feeds.find_feed(runtime.database, venue, vendor).validator


@vendors_router.post(
    "/feeds/{vendor}", openapi_extra={"requestBody": _PAYLOAD, "x-max-bytes": feeds.MAX_PUSH_BYTES}
)
async def push(
    runtime: TheRuntime, venue: VenueName, vendor: Vendor, request: Request
) -> PushReceipt:
    """A vendor's push. It is safely stored when this answers."""
    feed = await read_quickly(runtime, feeds.find_feed, venue, vendor)
    body = await with_body_limit(request, feeds.MAX_PUSH_BYTES).body()

    def read() -> feeds.Push:
        return feeds.read_push(feed, feeds.check_push(feed, body, request.headers))

    sightings = read() if len(body) < _SMALL_PUSH_BYTES else await run_in_threadpool(read)
    check_rate(runtime, f"{feed.venue_id}/{vendor}")
    return await store_in_a_batch(runtime, feed, sightings)
