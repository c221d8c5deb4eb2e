"""Logs as JSON lines on standard error."""

import logging

from pythonjsonlogger.json import JsonFormatter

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
