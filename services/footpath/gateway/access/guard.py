"""Who may call a route, how often, and with how large a body."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.types import Message

from footpath.gateway.access.keys import KEY_PREFIX, Caller, identify
from footpath.gateway.access.sessions import COOKIE, find_session
from footpath.gateway.venues.records import find_venue
from footpath.gateway.web.waiting import once_servable
from footpath.shared.errors import ForbiddenError, InputError, UnauthorizedError
from footpath.shared.runtime import get_runtime
from footpath.shared.schemas.api import VENUE_NAME, Scope
from footpath.shared.storage.database import Database, Row

JSON_BYTES = 1 << 20
Result = TypeVar("Result")
Handler = Callable[[Request], Awaitable[Response]]


class _AnyText(PathConvertor):
    """The rest of a path. Starlette's own stops at a line break."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())


def public_path(path: str) -> str:
    """Return a route's path as a client must ask for it, behind a proxy too."""
    return get_runtime().settings.path_prefix + path


def allow(*scopes: Scope, file_bytes: int | None = None) -> dict[str, Any]:
    """A route's `openapi_extra`: the scopes besides admin, and the size of a file it takes."""
    extra: dict[str, Any] = {"x-scopes": ["admin", *scopes]}
    if file_bytes:
        file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        extra |= {"x-max-bytes": file_bytes, "requestBody": {"required": True, "content": file}}
    return extra


async def read_quickly(query: Callable[..., Result], *arguments: Any) -> Result:
    """Call `query(database, *arguments)`. SQLite answers sooner than a thread can be woken."""
    database: Database = get_runtime().database
    if database.is_sqlite:
        return query(database, *arguments)
    return await run_in_threadpool(query, database, *arguments)


_allowances: dict[str, tuple[float, float]] = {}


def check_rate(sender: str) -> None:
    """A token bucket that holds one minute's requests."""
    limit, now = get_runtime().settings.requests_per_minute, time.monotonic()
    tokens, then = _allowances.get(sender, (limit, now))
    tokens = min(limit, tokens + (now - then) * limit / 60)
    if tokens < 1:
        wait = {"Retry-After": str(int(60 / limit) + 1)}
        raise HTTPException(429, f"The limit is {limit:,} requests a minute for each key.", wait)
    _allowances[sender] = tokens - 1, now


def with_body_limit(request: Request, max_bytes: int) -> Request:
    refusal = HTTPException(413, f"The body is over {max_bytes:,} bytes, this route's limit.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise refusal
        return message

    return Request(request.scope, receive)


def check_own_page(request: Request) -> None:
    """A form cannot send a header, and another site's script may not."""
    if "x-footpath-page" not in request.headers:
        raise ForbiddenError("Only the dashboard's own pages may use its session.")


async def authenticate(request: Request) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    # A proxy in front may add credentials of its own.
    has_our_key = scheme.lower() == "bearer" and secret.strip().startswith(KEY_PREFIX)
    if not has_our_key and COOKIE in request.cookies:
        if request.method != "GET":
            check_own_page(request)
        return await read_quickly(find_session, request.cookies[COOKIE])
    if scheme.lower() != "bearer":
        raise UnauthorizedError("Send a key in the header 'Authorization: Bearer KEY'.")
    return await read_quickly(identify, secret.strip())


class GuardedRoute(APIRoute):
    """Checks the key before any of the body is read. A route is for admins unless it says more."""

    def __init__(
        self, *arguments: Any, openapi_extra: dict[str, Any] | None = None, **options: Any
    ) -> None:
        super().__init__(*arguments, openapi_extra=openapi_extra or allow(), **options)

    def get_route_handler(self) -> Any:
        handler: Handler = super().get_route_handler()
        extra = self.openapi_extra or {}
        scopes, max_bytes = extra["x-scopes"], extra.get("x-max-bytes", JSON_BYTES)

        async def guarded(request: Request) -> Response:
            caller = request.scope["caller"] = await authenticate(request)
            check_rate(caller.key_id)
            if caller.scope not in scopes:
                raise ForbiddenError(f"This needs a key with the scope {' or '.join(scopes)}.")
            if caller.venue and request.path_params.get("venue", caller.venue) != caller.venue:
                raise ForbiddenError(f"This key is only for the venue {caller.venue!r}.")
            if "\0" in request.scope["path"]:
                raise InputError("The URL holds a NUL character.")
            if request.method != "GET":
                request = with_body_limit(request, max_bytes)
            # A file is read as it arrives, so its request cannot be tried again.
            attempt = partial(handler, request)
            response = await (attempt() if "x-max-bytes" in extra else once_servable(attempt))
            # A copy in a browser or a proxy would outlive an erasure.
            response.raw_headers.append((b"cache-control", b"no-store"))
            return response

        return guarded


def guarded_router(tag: str, prefix: str = "/v1/venues/{venue}") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


async def _caller(request: Request) -> Caller:
    return request.scope["caller"]


VenueName = Annotated[str, Path(pattern=VENUE_NAME, examples=["larch"])]


def _venue(venue: VenueName) -> Row:
    return find_venue(get_runtime().database, venue)


TheCaller = Annotated[Caller, Depends(_caller)]
TheVenue = Annotated[Row, Depends(_venue)]
