"""Errors whose message is written for the user. `status` is the HTTP status they map to."""

import errno
from typing import Any

from pydantic import BaseModel, ValidationError


class FootpathError(Exception):
    status = 500


class InputError(FootpathError, ValueError):
    status = 422


class TooLargeError(InputError):
    status = 413


class UnauthorizedError(FootpathError):
    status = 401


class ForbiddenError(FootpathError):
    status = 403


class NotFoundError(FootpathError):
    status = 404


class ConflictError(FootpathError):
    status = 409


class NotReadyError(ConflictError):
    """Results cannot be served until a job has made them, or made them again."""

    def __init__(self, message: str, wait_until: float) -> None:
        super().__init__(message)
        # The Unix time until which a request should wait for that job.
        self.wait_until = wait_until


class GoneError(FootpathError):
    status = 410


class NameTakenError(FootpathError):
    status = 412


class UnavailableError(FootpathError):
    status = 503


class DiskFullError(FootpathError):
    status = 507

    def __init__(self) -> None:
        super().__init__(
            "The disk is full. Nothing already stored was changed; free some space and try again."
        )


def for_users(error: BaseException) -> FootpathError | None:
    """Return the error as users should read it, or None if it was not written for them."""
    if isinstance(error, FootpathError):
        return error
    return DiskFullError() if _is_disk_full(error) else None


def _is_disk_full(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return any(
        sign in str(error) for sign in ("database or disk is full", "No space left on device")
    )


def validated[Model: BaseModel](model: type[Model], given: dict[str, Any]) -> Model:
    """Return the model, or raise an error of one line that names each wrong field."""
    try:
        return model(**given)
    except ValidationError as error:
        causes = (describe_field(item["loc"], item["msg"]) for item in error.errors())
        raise InputError("; ".join(causes)) from None


def describe_field(location: tuple[int | str, ...], message: str) -> str:
    field = ".".join(str(step) for step in location if step != "body")
    message = message.removeprefix("Value error, ")
    return f"{field}: {message}" if field else message
