"""Moving the pushes that wait in the database into parts."""

import datetime as dt
import time
from itertools import groupby

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.parts import add_parts
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.sightings.tables import pushes, uploads
from footpath.gateway.venues.records import changing_venue, note_input
from footpath.shared.domain.sightings import SIGHTINGS, signal_counts, write_part
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.storage.database import Row, new_id

_PUSHES_A_PART = 2000
# The columns of a waiting push's rows.
PUSHED_COLUMNS = ("device", "random", "sensor", "time_us", "rssi", "trigger")


def flush_pushes(runtime: Runtime, venue_id: str) -> None:
    """Move the pushes accepted so far into parts. A vendor's pushes of a day are one upload."""
    waiting = pushes.select().filter_by(venue_id=venue_id).where(pushes.c.id < new_id())
    waiting = waiting.order_by(pushes.c.vendor, pushes.c.id).limit(_PUSHES_A_PART)
    while runtime.database.first(waiting.with_only_columns(pushes.c.id)):
        with changing_venue(runtime.database, venue_id) as (connection, venue):
            found = connection.execute(waiting).all()
            for vendor, batch in groupby(found, lambda push: push.vendor):
                _flush(runtime, connection, venue, vendor, list(batch))


def _flush(
    runtime: Runtime, connection: sa.Connection, venue: Row, vendor: str, batch: list[Row]
) -> None:
    venue_id = venue.id
    mine = {
        "venue_id": venue_id,
        "filename": f"{vendor} feed, {dt.datetime.now(dt.UTC).date()}",
        "status": "ingested",
    }
    upload = connection.execute(uploads.select().filter_by(**mine)).first()
    upload_id = upload.id if upload else new_id()
    rows = [row for push in batch for row in push.rows]
    frame = pl.DataFrame(rows, {name: SIGHTINGS[name] for name in PUSHED_COLUMNS}, orient="row")
    frame = frame.with_columns(time_is_local=False, upload=pl.lit(upload_id, pl.Categorical))
    frame = frame.match_to_schema(SIGHTINGS, missing_columns="insert")
    unreadable = sum(push.unreadable for push in batch)
    summary = IngestSummary(
        rows_read=len(rows) + unreadable,
        rows_unreadable=unreadable,
        sensors=frame["sensor"].unique().to_list(),
        **signal_counts(frame),
    )
    summary = IngestSummary.total([summary, IngestSummary(**upload.summary if upload else {})])
    if not upload:
        connection.execute(uploads.insert().values(id=upload_id, created_at=time.time(), **mine))
    connection.execute(
        uploads.update().filter_by(id=upload_id).values(summary=summary.model_dump())
    )
    frame = frame.filter(~pl.col("device").is_in(erased_people(connection, venue_id).implode()))
    written = [write_part(runtime.store, venue_id, frame, "pushed")] if frame.height else []
    add_parts(connection, venue_id, written, note_input(connection, venue_id), venue.last_purge)
    connection.execute(pushes.delete().where(pushes.c.id.in_([push.id for push in batch])))
