"""Prometheus metrics. They are read from the database, so every gateway gives the same."""

from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from footpath.gateway.predictions.published import reading_results
from footpath.gateway.sightings.tables import pushes
from footpath.gateway.venues.tables import venues
from footpath.shared.errors import FootpathError
from footpath.shared.runtime import Runtime
from footpath.shared.storage.tables import jobs, stage_times, tasks
from footpath.shared.tasks.services import SERVICES


class _Readings(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        database = self._runtime.database
        for name, meaning, statuses in (
            ("queue_length", "Tasks that wait for a worker.", ("pending", "queued")),
            ("tasks_running", "Tasks that a worker holds.", ("running",)),
        ):
            query = sa.select(tasks.c.service, sa.func.count()).where(tasks.c.status.in_(statuses))
            found = database.all(query.group_by(tasks.c.service))
            counts = {row[0]: row[1] for row in found}
            # Prometheus Operator sets a label called `service`, and would rename ours.
            gauge = GaugeMetricFamily(f"footpath_{name}", meaning, labels=["queue"])
            for service in SERVICES:
                gauge.add_metric([service], counts.get(service, 0))
            yield gauge

        times = SummaryMetricFamily(
            "footpath_stage_seconds", "Time that finished tasks took.", labels=["task"]
        )
        for row in database.all(stage_times.select()):
            times.add_metric([row.name], row.tasks, row.seconds)
        yield times

        kept = GaugeMetricFamily("footpath_jobs", "Jobs on record.", labels=["kind", "status"])
        for kind, status, count in database.all(
            sa.select(jobs.c.kind, jobs.c.status, sa.func.count()).group_by("kind", "status")
        ):
            kept.add_metric([kind, status], count)
        yield kept
        waiting = database.all(sa.select(sa.func.count()).select_from(pushes))[0][0]
        yield GaugeMetricFamily("footpath_pushes_waiting", "Pushes not yet in a part.", waiting)

        left_out = GaugeMetricFamily(
            "footpath_rows_left_out",
            "Rows that the published job left out.",
            labels=["venue", "reason"],
        )
        for venue in database.all(venues.select().where(venues.c.result_job_id.is_not(None))):
            # The results may be withheld, or newer ones may be replacing them.
            with (
                suppress(FootpathError, FileNotFoundError),
                reading_results(self._runtime, venue.id, "findings") as published,
            ):
                for reason, rows in published.report.counts.left_out.items():
                    left_out.add_metric([venue.name, reason], rows)
        yield left_out


def read_metrics(runtime: Runtime) -> bytes:
    return generate_latest(_Readings(runtime))
