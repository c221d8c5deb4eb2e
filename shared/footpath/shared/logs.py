"""Logs as JSON lines on standard error."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from pythonjsonlogger.json import JsonFormatter

from footpath.shared.errors import for_users
from footpath.shared.settings import Settings

# A panic in polars is not an Exception, so `except Exception` would miss it.
FAULTS = (Exception, pl.exceptions.PanicException)


def configure_logs(settings: Settings, process: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            "%(levelname)s %(name)s %(message)s",
            rename_fields={"levelname": "level", "name": "logger"},
            static_fields={"service": process},
            timestamp=True,
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("footpath").setLevel(settings.log_level.upper())


def log_failure(log: logging.Logger, error: BaseException, **context: Any) -> None:
    """Log an error's kind and place. A library's message may quote a device id, so is left out."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.warning(
        str(for_users(error) or type(error).__name__), extra={**context, "traceback": frames}
    )


@contextmanager
def logging_failure(log: logging.Logger, **context: Any) -> Iterator[None]:
    """Log a fault in the block and carry on after it."""
    try:
        yield
    except FAULTS as error:
        log_failure(log, error, **context)
