"""A venue's published results as they stood at one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from footpath.shared.database import Row
from footpath.shared.errors import NotFoundError
from footpath.shared.layout import JobFiles
from footpath.shared.messages import AnalysisSpec
from footpath.shared.runtime import Runtime
from footpath.shared.store import Store
from footpath.shared.tables import jobs, venues


@dataclass
class Published:
    connection: sa.Connection
    store: Store
    venue: Row

    @cached_property
    def report(self) -> dict[str, Any]:
        return self.store.get_json(JobFiles(self.venue.id, self.venue.result_job_id).report)

    @cached_property
    def spec(self) -> AnalysisSpec:
        query = sa.select(jobs.c.spec).where(jobs.c.id == self.venue.result_job_id)
        return AnalysisSpec.model_validate(self.connection.scalar(query))


@contextmanager
def reading_results(runtime: Runtime, venue_id: str) -> Iterator[Published]:
    with runtime.database.snapshot() as connection:
        venue = connection.execute(venues.select().where(venues.c.id == venue_id)).first()
        if not venue or not venue.result_job_id:
            raise NotFoundError("There are no results yet. Upload sightings and start a job.")
        yield Published(connection, runtime.store, venue)
