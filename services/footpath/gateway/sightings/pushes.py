"""Moving the pushes that wait in the database into parts."""

import datetime as dt
import time
from itertools import groupby

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.parts import add_sightings
from footpath.gateway.sightings.purges import erased_people, scrub
from footpath.gateway.venues.records import lock_venue
from footpath.shared.domain.sightings import SCHEMA, signal_counts, write_part
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.tasks import IngestSummary
from footpath.shared.storage.database import Row, new_id
from footpath.shared.storage.tables import pushes, uploads

_PUSHES_A_PART = 2000
# The columns of a waiting push's rows.
_STORED = ("device", "random", "sensor", "time_us", "rssi", "trigger")


def flush_pushes(runtime: Runtime, venue_id: str) -> None:
    """Move the pushes accepted so far into parts. A vendor's pushes of a day are one upload."""
    waiting = pushes.select().filter_by(venue_id=venue_id).where(pushes.c.id < new_id())
    waiting = waiting.order_by(pushes.c.vendor, pushes.c.id).limit(_PUSHES_A_PART)
    while runtime.database.first(waiting.with_only_columns(pushes.c.id)):
        with runtime.database.transaction() as connection:
            lock_venue(connection, venue_id)
            found = connection.execute(waiting).all()
            for vendor, batch in groupby(found, lambda push: push.vendor):
                _flush(runtime, connection, venue_id, vendor, list(batch))
    scrub(runtime, venue_id)


def _flush(
    runtime: Runtime, connection: sa.Connection, venue_id: str, vendor: str, batch: list[Row]
) -> None:
    mine = {
        "venue_id": venue_id,
        "filename": f"{vendor} feed, {dt.datetime.now(dt.UTC).date()}",
        "status": "ingested",
    }
    upload = connection.execute(uploads.select().filter_by(**mine)).first()
    upload_id = upload.id if upload else new_id()
    rows = [row for push in batch for row in push.rows]
    frame = pl.DataFrame(rows, {name: SCHEMA[name] for name in _STORED}, orient="row")
    frame = frame.with_columns(time_is_local=False, upload=pl.lit(upload_id, pl.Categorical))
    frame = frame.match_to_schema(SCHEMA, missing_columns="insert")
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
    if frame.height:
        add_sightings(connection, venue_id, [write_part(runtime.store, venue_id, frame)])
    connection.execute(pushes.delete().where(pushes.c.id.in_([push.id for push in batch])))
