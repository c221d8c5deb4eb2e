"""A venue's published results, as they stood at one moment."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from footpath.gateway.predictions.report_migration import migrate_from_format_1
from footpath.gateway.predictions.withholding import why_withheld
from footpath.gateway.venues.records import read_venue, withheld_results
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import ResultKind
from footpath.shared.schemas.report import Report
from footpath.shared.schemas.tasks import ModelSpec
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.tables import jobs


@dataclass
class Published:
    connection: sa.Connection
    runtime: Runtime
    venue: Row

    @cached_property
    def report(self) -> Report:
        files = JobFiles(self.venue.id, self.venue.result_job_id)
        stored = json.loads(self.runtime.store.get(files.report))
        if stored["format"] == 1:
            return migrate_from_format_1(stored, model_spec(self.connection, self.venue))
        return Report(**stored)


def model_spec(connection: sa.Connection, venue: Row) -> ModelSpec:
    """Return the settings and the places with which the published models were fitted."""
    spec = connection.scalar(sa.select(jobs.c.spec).filter_by(id=venue.result_job_id))
    return ModelSpec.model_validate(spec)


@contextmanager
def reading_results(runtime: Runtime, venue_id: str, kind: ResultKind) -> Iterator[Published]:
    """Yield the results, or raise if there are none or this kind of them is withheld."""
    with runtime.database.snapshot() as connection:
        venue = read_venue(connection, venue_id)
        if not venue.result_job_id:
            raise NotFoundError("There are no results yet. Upload sightings and start a job.")
        if kind not in withheld_results(venue):
            yield Published(connection, runtime, venue)
            return
    raise why_withheld(runtime.database, venue.id, kind)
