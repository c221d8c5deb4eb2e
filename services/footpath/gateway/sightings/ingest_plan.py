"""The plan of an ingest job: read an upload, then accept all of it or none."""

import sqlalchemy as sa

from footpath.gateway.jobs.stages import JobState, NewTask, Plan, Stage, Step
from footpath.gateway.sightings.parts import add_parts
from footpath.gateway.sightings.tables import purges, uploads
from footpath.gateway.venues.records import note_input
from footpath.shared.domain.sightings import check_mostly_readable
from footpath.shared.schemas.sightings import IngestOutput, IngestRequest, IngestSummary
from footpath.shared.storage.database import Row
from footpath.shared.storage.layout import owner_of
from footpath.shared.storage.tables import tasks


def _read(_: JobState) -> Step:
    return Step([NewTask("ingest.read")])


def _read_pieces(state: JobState) -> Step | None:
    """Have each piece read, if the first task cut up a large text file."""
    (output,) = state.outputs("ingest.read", IngestOutput)
    reading = [NewTask("ingest.read_piece", *piece) for piece in enumerate(output.pieces)]
    return Step(reading) if reading else None


def _accept(state: JobState) -> Step:
    outputs = state.outputs("ingest.read", IngestOutput)
    outputs += state.outputs("ingest.read_piece", IngestOutput) if outputs[0].pieces else []
    lines_before = 0
    for output in outputs:
        for example in output.summary.examples:
            example.line += lines_before
        lines_before += output.lines
    summary = IngestSummary.total(output.summary for output in outputs)
    check_mostly_readable(summary)

    def commit(connection: sa.Connection, venue: Row) -> None:
        # Of the earlier purges, only an erasure can concern a new upload.
        erasure = sa.select(purges.c.number).filter_by(venue_id=venue.id, kind="person").limit(1)
        clean_to = 0 if connection.scalar(erasure) else venue.last_purge
        number = note_input(connection, venue.id, more_may_follow=True)
        add_parts(connection, venue.id, [p for out in outputs for p in out.parts], number, clean_to)
        upload = uploads.update().filter_by(id=state.job.id)
        connection.execute(
            upload.values(status="ingested", summary=summary.model_dump(mode="json"))
        )

    return Step(commit=commit)


def _refuse(state: JobState, cause: str) -> Step:
    """Keep nothing of the file. If its columns were mixed up, its "sensors" are device ids."""
    job, filename = state.job, IngestRequest(**state.job.request).filename

    def commit(connection: sa.Connection, _: Row) -> None:
        upload = uploads.update().filter_by(id=job.id)
        connection.execute(upload.values(status="refused", error=f"{filename}: {cause}"))
        connection.execute(tasks.update().filter_by(job_id=job.id).values(output=sa.null()))

    def forget() -> None:
        written = state.store.listing(f"{job.venue_id}/sightings")
        state.store.delete([key for key in written if owner_of(key) == job.id])
        state.runtime.database.forget_deleted()

    return Step(commit=commit, after=forget)


INGEST = Plan(
    "ingest",
    [
        Stage("read", _read, ["ingest"]),
        Stage("read pieces", _read_pieces, ["ingest"]),
        Stage("accept", _accept),
    ],
    on_failure=_refuse,
)
