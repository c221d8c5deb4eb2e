"""Accepting files of sightings. Each is read by an ingest job with the upload's id."""

import io
import time
from collections.abc import AsyncIterator
from functools import partial

import sqlalchemy as sa
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool

from footpath.gateway.jobs.queue import add_job, clean_up_after, end_job
from footpath.gateway.sightings.purges import record_purge
from footpath.gateway.sightings.tables import uploads
from footpath.gateway.venues.records import changing_venue, places_of, settings_of
from footpath.shared.errors import InputError, NotFoundError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.api import SightingsReceipt, Upload
from footpath.shared.schemas.sightings import IngestRequest, IngestSummary
from footpath.shared.sighting_files.reader import inspect
from footpath.shared.sighting_files.sources import SightingsFile
from footpath.shared.storage.database import Database, Row, new_id
from footpath.shared.storage.layout import JobFiles
from footpath.shared.tasks.presence import absent_services

UNNAMED = "upload"
MAX_INSPECTED_BYTES = 64 << 20
_WRITE_BYTES, _INSPECTED_BLOCK_BYTES = 4 << 20, 8 << 20


def describe_upload(
    venue: Row, filename: str, sensor: str | None, folder: str | None
) -> IngestRequest:
    return IngestRequest.under(
        settings_of(venue),
        filename=filename,
        sensor=sensor,
        folder=folder,
        places_key=venue.places_key,
    )


async def accept_upload(
    runtime: Runtime, venue: Row, chunks: AsyncIterator[bytes], request: IngestRequest
) -> Upload:
    files, is_ascii = JobFiles(venue.id, new_id()), True
    async with contextmanager_in_threadpool(runtime.store.writer(files.raw)) as file:
        waiting = bytearray()
        async for chunk in chunks:
            waiting += chunk
            # Noting this now spares the worker a pass over the file, to tell its encoding.
            is_ascii = is_ascii and chunk.isascii()
            request.ascii_bytes += len(chunk) if is_ascii else 0
            if len(waiting) >= _WRITE_BYTES:
                await run_in_threadpool(file.write, waiting)
                waiting.clear()
        await run_in_threadpool(file.write, waiting)
        if not file.tell():
            raise InputError(f"{request.filename}: The file is empty.")
    return await run_in_threadpool(_register, runtime, files, request)


def inspect_upload(
    runtime: Runtime, venue: Row, content: bytes, request: IngestRequest
) -> SightingsReceipt:
    """Read a file in this process, and store nothing."""
    file = SightingsFile(
        partial(io.BytesIO, content), request, _INSPECTED_BLOCK_BYTES, 4 * MAX_INSPECTED_BYTES
    )
    return inspect(file, places_of(runtime, venue))


def _register(runtime: Runtime, files: JobFiles, request: IngestRequest) -> Upload:
    row = {
        "id": files.job_id,
        "venue_id": files.venue_id,
        "filename": request.filename,
        "status": "ingesting",
        "created_at": time.time(),
    }
    with changing_venue(runtime.database, files.venue_id) as (connection, _):
        # Another gateway that has just started may have taken the file for an abandoned one.
        runtime.store.reader(files.raw).close()
        connection.execute(uploads.insert().values(row))
        add_job(connection, files.venue_id, "ingest", request, id=files.job_id)
    return Upload.model_validate(row)


def _describe(database: Database, row: Row) -> Upload:
    lacks_worker = row.status == "ingesting" and "ingest" in absent_services(database)
    missing = ["ingest"] if lacks_worker else []
    receipt = IngestSummary(**row.summary or {}).receipt()
    return Upload(**row._mapping, **dict(receipt), missing_services=missing)


def _of(venue: Row) -> sa.Select:
    return uploads.select().where(uploads.c.venue_id == venue.id)


def find_upload(database: Database, venue: Row, upload_id: str) -> Upload:
    if row := database.first(_of(venue).where(uploads.c.id == upload_id)):
        return _describe(database, row)
    raise NotFoundError(f"There is no upload {upload_id!r}.")


def list_uploads(database: Database, venue: Row, before: str | None, limit: int) -> list[Upload]:
    query = _of(venue).where(*[uploads.c.id < before] if before else [])
    return [
        _describe(database, row)
        for row in database.all(query.order_by(uploads.c.id.desc()).limit(limit))
    ]


def withdraw_upload(runtime: Runtime, venue: Row, upload_id: str) -> None:
    find_upload(runtime.database, venue, upload_id)
    with changing_venue(runtime.database, venue.id) as (connection, _):
        end_job(connection, upload_id, "cancelled")
        # If the file's columns were mixed up, its "sensors" are device ids.
        summary = connection.scalar(sa.select(uploads.c.summary).filter_by(id=upload_id))
        withdrawn = {"status": "withdrawn", "summary": summary and summary | {"sensors": []}}
        connection.execute(uploads.update().filter_by(id=upload_id).values(withdrawn))
        record_purge(connection, venue.id, "upload", [upload_id])
    clean_up_after(runtime, venue.id, upload_id)


def uploads_being_read(venue_id: str | sa.ColumnElement[str]) -> sa.Select:
    """Return a query for the ids of the uploads that are accepted and not yet read."""
    return sa.select(uploads.c.id).where(
        uploads.c.venue_id == venue_id, uploads.c.status == "ingesting"
    )


def total_ingested(connection: sa.Connection, venue_id: str) -> IngestSummary:
    """Add up what was found in the uploads and pushes that count."""
    counting = sa.select(uploads.c.filename, uploads.c.summary).order_by(uploads.c.id)
    found = connection.execute(counting.filter_by(venue_id=venue_id, status="ingested"))
    # How each file was understood is for its own receipt, and has no bearing on stays.
    return IngestSummary.total(
        IngestSummary(**summary | {"understood": {}}).of_file(name) for name, summary in found
    )
