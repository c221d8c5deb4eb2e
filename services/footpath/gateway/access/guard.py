"""Checking each request's key, and its right to the route, before the route runs."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from footpath.gateway.access.keys import KEY_PREFIX, Caller, identify
from footpath.gateway.access.limits import JSON_BYTES, check_rate, with_body_limit
from footpath.gateway.access.sessions import COOKIE, find_session
from footpath.gateway.web.dependencies import read_quickly, runtime_of
from footpath.gateway.web.waiting import once_servable
from footpath.shared.errors import ForbiddenError, InputError, UnauthorizedError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import Scope

Handler = Callable[[Request], Awaitable[Response]]


def allow(*scopes: Scope, file_bytes: int | None = None) -> dict[str, Any]:
    """Return a route's `openapi_extra`: its scopes besides admin, and its largest file."""
    extra: dict[str, Any] = {"x-scopes": ["admin", *scopes]}
    if file_bytes:
        file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        extra |= {"x-max-bytes": file_bytes, "requestBody": {"required": True, "content": file}}
    return extra


def check_own_page(request: Request) -> None:
    """Require the dashboard's own header, which no form and no other site's script can send."""
    if "x-footpath-page" not in request.headers:
        raise ForbiddenError("Only the dashboard's own pages may use its session.")


async def authenticate(runtime: Runtime, request: Request) -> Caller:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    # A proxy in front may add credentials of its own.
    has_our_key = scheme.lower() == "bearer" and secret.strip().startswith(KEY_PREFIX)
    if not has_our_key and COOKIE in request.cookies:
        if request.method != "GET":
            check_own_page(request)
        return await read_quickly(runtime, find_session, request.cookies[COOKIE])
    if scheme.lower() != "bearer":
        raise UnauthorizedError("Send a key in the header 'Authorization: Bearer KEY'.")
    return await read_quickly(runtime, identify, secret.strip())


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
            runtime = await runtime_of(request)
            caller = request.scope["caller"] = await authenticate(runtime, request)
            check_rate(runtime, caller.key_id)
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


TheCaller = Annotated[Caller, Depends(_caller)]
