"""The dashboard's pages. What they change, they change through the API."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from footpath.gateway.access import sessions
from footpath.gateway.access.guard import authenticate, check_own_page
from footpath.gateway.access.keys import Caller, identify
from footpath.gateway.access.limits import JSON_BYTES, with_body_limit
from footpath.gateway.analysis import status as job_status
from footpath.gateway.audiences.saved import list_audiences
from footpath.gateway.configuration.status import describe_venues
from footpath.gateway.dashboard.rendering import PLOTLY, render
from footpath.gateway.predictions.published import reading_results
from footpath.gateway.sightings import uploads
from footpath.gateway.venues import records as venues
from footpath.gateway.venues.dependencies import VenueName
from footpath.gateway.web.dependencies import TheRuntime, public_path
from footpath.shared.errors import ForbiddenError, NotFoundError, NotReadyError, UnauthorizedError

router = APIRouter(include_in_schema=False)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
Tab = Literal["data", "results", "audiences", "customers"]
_TABS = {
    "admin": ("data", "results", "audiences", "customers"),
    "campaign": ("audiences", "customers"),
    "viewer": ("results",),
}


async def _signed_in(runtime: TheRuntime, request: Request) -> Caller:
    try:
        return _welcome(await authenticate(runtime, request))
    except UnauthorizedError:
        raise HTTPException(
            303, "Sign in first.", {"Location": public_path(runtime, "/sign-in")}
        ) from None


def _welcome(caller: Caller) -> Caller:
    if caller.scope not in _TABS:
        raise ForbiddenError("The dashboard needs an admin, a campaign or a viewer key.")
    return caller


async def _credential(request: Request) -> str:
    check_own_page(request)
    return (await with_body_limit(request, JSON_BYTES).body()).decode(errors="replace").strip()


SignedIn = Annotated[Caller, Depends(_signed_in)]
Credential = Annotated[str, Depends(_credential)]


def _page(runtime: TheRuntime, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(
        render(
            template, **{"caller": None, "venue": None, "root": public_path(runtime, ""), **context}
        ),
        status,
        _HEADERS,
    )


@router.get("/static/plotly.min.js")
def get_plotly() -> FileResponse:
    return FileResponse(PLOTLY, media_type="text/javascript")


@router.get("/sign-in")
def sign_in_page(
    runtime: TheRuntime,
) -> HTMLResponse:
    return _page(runtime, "sign_in.html")


@router.post("/session", status_code=204)
def sign_in(
    runtime: TheRuntime, credential: Credential, request: Request, response: Response
) -> None:
    database = runtime.database
    is_link = credential.startswith("link_")
    caller = (
        sessions.find_session(database, credential, "link")
        if is_link
        else identify(database, credential)
    )
    token = sessions.open_session(database, _welcome(caller).key_id)
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        sessions.COOKIE,
        token,
        sessions.SESSION_SECONDS,
        path=public_path(runtime, "/"),
        httponly=True,
        samesite="strict",
        secure=is_secure,
    )


@router.delete("/session", status_code=204)
def sign_out(runtime: TheRuntime, _: Credential, request: Request, response: Response) -> None:
    sessions.close_session(runtime.database, request.cookies.get(sessions.COOKIE, ""))
    response.delete_cookie(
        sessions.COOKIE, public_path(runtime, "/"), httponly=True, samesite="strict"
    )


@router.get("/")
def venues_page(runtime: TheRuntime, caller: SignedIn) -> HTMLResponse:
    return _page(
        runtime,
        "venues.html",
        caller=caller,
        venues=describe_venues(runtime, caller.venue),
    )


@router.get("/venues/{venue}/{tab}")
def venue_page(runtime: TheRuntime, caller: SignedIn, venue: VenueName, tab: Tab) -> HTMLResponse:
    tabs = _TABS[caller.scope]
    database = runtime.database
    try:
        row = venues.find_venue(database, venue)
    except NotFoundError:
        row = None
    if not row or caller.venue not in (None, venue) or tab not in tabs:
        return _page(runtime, "missing.html", 404, caller=caller)
    context: dict[str, Any] = {
        "caller": caller,
        "venue": describe_venues(runtime, venue)[0],
        "tabs": tabs,
        "tab": tab,
    }
    if tab == "data":
        recent = {
            "uploads": uploads.list_uploads(database, row, None, 20),
            "jobs": job_status.list_jobs(runtime, venue, None, 1),
        }
        return _page(
            runtime, "data.html", **context, **recent, notes=(row.people or {}).get("notes", [])
        )
    if tab == "customers":
        return _page(runtime, "customers.html", **context)
    if not row.result_job_id:
        return _page(runtime, "no_results.html", **context)
    try:
        with reading_results(runtime, row.id, "findings") as published:
            report = published.report
    except NotReadyError as error:
        return _page(runtime, "withheld.html", **context, cause=str(error))
    return _page(
        runtime, f"{tab}.html", **context, report=report, audiences=list_audiences(runtime, row)
    )
