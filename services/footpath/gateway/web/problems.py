"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from footpath.shared.errors import FootpathError, NotReadyError, describe_field, for_users
from footpath.shared.schemas.api import Problem

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(body.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, NotReadyError):
        return problem(error.status, str(error), {"Retry-After": "5"})
    if told := for_users(error):
        return problem(told.status, str(told))
    if isinstance(error, HTTPException):
        return problem(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        causes = (describe_field(item["loc"], item["msg"]) for item in error.errors())
        return problem(422, "; ".join(causes))
    if isinstance(error, ClientDisconnect):
        return problem(400, "The request was cut off.")
    if isinstance(error, sa.exc.DBAPIError | OSError):
        log.warning("storage failed: %s", type(error).__name__)
        return problem(503, "The database or the object store did not answer. Try again.")
    return problem(500, "Something went wrong in footpath. The gateway's log has the cause.")


def handle_errors(app: FastAPI) -> None:
    for kind in (
        FootpathError,
        HTTPException,
        RequestValidationError,
        ClientDisconnect,
        sa.exc.OperationalError,
        sa.exc.InternalError,
        OSError,
        Exception,
    ):
        app.add_exception_handler(kind, _explain)
