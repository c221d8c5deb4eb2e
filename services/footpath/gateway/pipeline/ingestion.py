"""The plan of an ingest job: read an upload, then accept all of it or none."""

from collections.abc import Sequence

import sqlalchemy as sa

from footpath.gateway.jobs import FIRST_STEP
from footpath.gateway.pipeline.steps import DONE, NewTask, Next, Plan, State
from footpath.gateway.venues import this
from footpath.shared.database import Row
from footpath.shared.errors import InputError
from footpath.shared.messages import IngestOutput, IngestSummary, Part
from footpath.shared.tables import parts, uploads


def _start(_: State) -> Next:
    return Next("accept", [NewTask("ingest.read")])


def _accept(state: State) -> Next:
    outputs = [IngestOutput(**output) for output in state.outputs("ingest.read")]
    summary = IngestSummary.total(output.summary for output in outputs)
    written = [part for output in outputs for part in output.parts]
    if cause := _objection(summary):
        state.runtime.store.delete([part.key for part in written])
        raise InputError(cause)

    def commit(connection: sa.Connection, venue: Row) -> None:
        add_sightings(connection, venue, written)
        upload = uploads.update().where(uploads.c.id == state.job.id)
        connection.execute(upload.values(status="ingested", summary=summary.model_dump()))

    return Next(DONE, commit=commit)


def _objection(summary: IngestSummary) -> str | None:
    if not summary.rows_read:
        return "The file holds no sightings."
    if 2 * summary.rows_unreadable <= summary.rows_read:
        return None
    first = summary.examples[0]
    return (
        f"{summary.rows_unreadable:,} of its {summary.rows_read:,} rows are unreadable. "
        f"On line {first.line}, {first.cause}."
    )


def add_sightings(connection: sa.Connection, venue: Row, written: Sequence[Part]) -> None:
    """Make parts count, in the locked venue."""
    for number, part in enumerate(written, venue.last_part + 1):
        row = {"venue_id": venue.id, "kind": "sightings", "number": number, **part.model_dump()}
        connection.execute(parts.insert().values(row))
    connection.execute(this(venue.id).values(last_part=venue.last_part + len(written)))


def refuse(connection: sa.Connection, job: Row, cause: str) -> None:
    upload = uploads.update().where(uploads.c.id == job.id)
    connection.execute(upload.values(status="refused", error=f"{job.request['filename']}: {cause}"))


PLAN: Plan = {FIRST_STEP: _start, "accept": _accept}
