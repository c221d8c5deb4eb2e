"""footpath inspect: read files of sightings in this process, and say what was understood."""

from collections.abc import Sequence
from pathlib import Path

import click

from footpath.cli.log_files import find_logs
from footpath.cli.receipts import describe_sightings
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.sightings import IngestRequest
from footpath.shared.sighting_files.reader import inspect
from footpath.shared.sighting_files.sources import SightingsFile

_BLOCK_BYTES = 32 << 20


def inspect_files(paths: Sequence[Path], settings: VenueSettings, sensor: str | None) -> None:
    refusals = []
    for log in find_logs(paths):
        request = IngestRequest.under(settings, filename=log.name, sensor=sensor, folder=log.folder)
        try:
            receipt = inspect(SightingsFile(log.open, request, _BLOCK_BYTES))
        except InputError as error:
            refusals.append(f"{log.name}: {error}")
        else:
            click.echo(describe_sightings([log.name], [receipt]))
    if refusals:
        raise InputError("\n\n".join(refusals))
