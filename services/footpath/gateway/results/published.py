"""A venue's published results as they stood at one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import sqlalchemy as sa

from footpath.gateway.places import places_of
from footpath.shared.database import Row
from footpath.shared.errors import NotFoundError
from footpath.shared.histories import unpack
from footpath.shared.layout import JobFiles
from footpath.shared.messages import AnalysisSpec
from footpath.shared.runtime import Runtime
from footpath.shared.tables import jobs, venues


@dataclass
class Published:
    connection: sa.Connection
    runtime: Runtime
    venue: Row

    @cached_property
    def report(self) -> dict[str, Any]:
        return self.runtime.store.get_json(JobFiles(self.venue.id, self.venue.result_job_id).report)

    @cached_property
    def spec(self) -> AnalysisSpec:
        query = sa.select(jobs.c.spec).where(jobs.c.id == self.venue.result_job_id)
        return AnalysisSpec.model_validate(self.connection.scalar(query))

    @cached_property
    def may_be_shown(self) -> pl.Expr:
        """Of stays: all but those at places that were marked sensitive since the job."""
        now = places_of(self.runtime, self.venue)
        withheld = self.spec.places.locate(now.sensitive_sensors if now else [])
        return ~pl.col("place").is_in(withheld.tolist())

    def stays_in(self, histories: pl.Series) -> pl.DataFrame:
        return unpack(histories.to_list()).filter(self.may_be_shown)


@contextmanager
def reading_results(runtime: Runtime, venue_id: str) -> Iterator[Published]:
    with runtime.database.snapshot() as connection:
        venue = connection.execute(venues.select().where(venues.c.id == venue_id)).first()
        if not venue or not venue.result_job_id:
            raise NotFoundError("There are no results yet. Upload sightings and start a job.")
        yield Published(connection, runtime, venue)
