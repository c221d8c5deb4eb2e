"""Logs as JSON lines on standard error."""

import logging
import traceback
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from footpath.shared.errors import for_users
from footpath.shared.settings import Settings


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
