"""The plan of an ingest job: read an upload, then accept all of it or none.

Its first task is added with the upload.
"""

import sqlalchemy as sa

from footpath.gateway.jobs.queue import FIRST_STEP, NewTask
from footpath.gateway.jobs.stages import DONE, Next, Plan, State
from footpath.gateway.sightings.parts import add_sightings
from footpath.gateway.sightings.purges import scrub
from footpath.shared.errors import InputError
from footpath.shared.schemas.tasks import IngestOutput, IngestSummary
from footpath.shared.storage.database import Row
from footpath.shared.storage.tables import tasks, uploads


def _spread(state: State) -> Next:
    pieces = state.outputs("ingest.read")[0]["pieces"]
    if not pieces:
        return _accept(state)
    return Next("accept", [NewTask("ingest.read_piece", *piece) for piece in enumerate(pieces)])


def _accept(state: State) -> Next:
    found = state.outputs("ingest.read") + state.outputs("ingest.read_piece")
    outputs, lines = [IngestOutput(**output) for output in found], 0
    for output in outputs:
        for example in output.summary.examples:
            example.line += lines
        lines += output.lines
    summary = IngestSummary.total(output.summary for output in outputs)
    written = [part for output in outputs for part in output.parts]
    if cause := _objection(summary):
        raise InputError(cause)

    def commit(connection: sa.Connection, venue: Row) -> None:
        add_sightings(connection, venue.id, written)
        upload = uploads.update().where(uploads.c.id == state.job.id)
        connection.execute(upload.values(status="ingested", summary=summary.model_dump()))

    return Next(DONE, commit=commit, after=lambda: scrub(state.runtime, state.job.venue_id))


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


def refuse(connection: sa.Connection, job: Row, cause: str) -> None:
    upload = uploads.update().where(uploads.c.id == job.id)
    connection.execute(upload.values(status="refused", error=f"{job.request['filename']}: {cause}"))
    # If the columns were mixed up, the sensors that its tasks reported are device ids.
    connection.execute(tasks.update().filter_by(job_id=job.id).values(output=sa.null()))


PLAN: Plan = {FIRST_STEP: _spread, "accept": _accept}
