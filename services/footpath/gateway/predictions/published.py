"""A venue's published results as they stood at one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import sqlalchemy as sa

from footpath.gateway.predictions.report_format import migrate_from_format_1
from footpath.gateway.predictions.withholding import why_withheld
from footpath.gateway.venues.hidden_names import HiddenNames
from footpath.gateway.venues.records import places_of, withheld_results
from footpath.shared.domain.histories import unpack
from footpath.shared.domain.places import Places
from footpath.shared.errors import NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import ResultKind
from footpath.shared.schemas.tasks import AnalysisSpec
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import JobFiles
from footpath.shared.storage.tables import jobs, venues


@dataclass
class Published:
    connection: sa.Connection
    runtime: Runtime
    venue: Row

    @cached_property
    def report(self) -> dict[str, Any]:
        files = JobFiles(self.venue.id, self.venue.result_job_id)
        report = self.runtime.store.get_json(files.report)
        if report["format"] == 1:
            migrate_from_format_1(report, self.spec)
        return report

    @cached_property
    def spec(self) -> AnalysisSpec:
        query = sa.select(jobs.c.spec).where(jobs.c.id == self.venue.result_job_id)
        return AnalysisSpec.model_validate(self.connection.scalar(query))

    @cached_property
    def current_places(self) -> Places:
        return places_of(self.runtime, self.venue) or Places(items=[])

    @cached_property
    def hidden_names(self) -> HiddenNames:
        return HiddenNames(self.current_places)

    @cached_property
    def hidden_places(self) -> list[int]:
        """The positions, among the job's places, of those that are sensitive now."""
        places = self.spec.places
        by_sensor = places.locate(places.sensors)[self.current_places.hides(places.sensors)]
        by_name = [n for n, place in enumerate(places.items) if self.hidden_names.covers(place)]
        return sorted({*by_sensor.tolist(), *by_name})

    @cached_property
    def may_be_shown(self) -> pl.Expr:
        """True for the stays at places that are not sensitive now."""
        return ~pl.col("place").is_in(self.hidden_places)

    def stays_in(self, histories: pl.Series) -> pl.DataFrame:
        return unpack(histories.to_list()).filter(self.may_be_shown)


@contextmanager
def reading_results(
    runtime: Runtime, venue_id: str, kind: ResultKind | None
) -> Iterator[Published]:
    """`kind` is what will be served. It is None for stays, which are never withheld."""
    with runtime.database.snapshot() as connection:
        venue = connection.execute(venues.select().where(venues.c.id == venue_id)).first()
        if not venue or not venue.result_job_id:
            raise NotFoundError("There are no results yet. Upload sightings and start a job.")
        if kind is None or kind not in withheld_results(venue):
            yield Published(connection, runtime, venue)
            return
    raise why_withheld(runtime.database, venue.id, kind)
