"""Moving the pushes that wait in the database into parts."""

import datetime as dt
import time
from itertools import groupby

import polars as pl
import sqlalchemy as sa

from footpath.gateway.sightings.parts import add_parts
from footpath.gateway.sightings.purges import erased_people
from footpath.gateway.sightings.tables import pushes, uploads
from footpath.gateway.venues.records import changing_venue, note_input, places_of, settings_of
from footpath.shared.domain.sightings import SIGHTINGS, is_of, signal_counts, write_part
from footpath.shared.reading.cells import factorize
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.sighting_files.ids import better_names
from footpath.shared.sighting_files.rows import dates_covered
from footpath.shared.storage.database import Row, new_id

_PUSHES_A_PART = 2000
# The columns of a waiting push's rows. Those stored in format 1 end after `trigger`.
PUSHED_COLUMNS = (
    *("device", "random", "sensor", "time_us", "rssi", "trigger"),
    *("end_us", "login", "sensor_alias"),
)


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
    frame = _as_sightings(runtime, venue, batch, upload_id)
    unreadable = sum(push.unreadable for push in batch)
    summary = IngestSummary(
        rows_read=frame.height + unreadable,
        rows_unreadable=unreadable,
        sensors=frame["sensor"].unique().to_list(),
        understood=dates_covered(frame, settings_of(venue).zone),
        **signal_counts(frame),
    )
    summary = IngestSummary.total([summary, IngestSummary(**upload.summary if upload else {})])
    if not upload:
        connection.execute(uploads.insert().values(id=upload_id, created_at=time.time(), **mine))
    connection.execute(
        uploads.update().filter_by(id=upload_id).values(summary=summary.model_dump(mode="json"))
    )
    frame = frame.filter(~is_of(erased_people(connection, venue_id)))
    written = [write_part(runtime.store, venue_id, frame, "pushed")] if frame.height else []
    add_parts(connection, venue_id, written, note_input(connection, venue_id), venue.last_purge)
    connection.execute(pushes.delete().where(pushes.c.id.in_([push.id for push in batch])))


def _as_sightings(runtime: Runtime, venue: Row, batch: list[Row], upload_id: str) -> pl.DataFrame:
    width = len(PUSHED_COLUMNS)
    rows = [[*row, *[None] * (width - len(row))] for push in batch for row in push.rows]
    schema = {name: SIGHTINGS.get(name, pl.String) for name in PUSHED_COLUMNS}
    frame = pl.DataFrame(rows, schema | {"sensor": pl.String}, orient="row")
    sensors = frame["sensor"]
    if frame["sensor_alias"].count():
        places = places_of(runtime, venue)
        codes, names = better_names(factorize(sensors), factorize(frame["sensor_alias"]), places)
        sensors = names.gather(codes)
    frame = frame.drop("sensor_alias").with_columns(
        sensor=sensors.cast(pl.Categorical),
        time_is_local=False,
        upload=pl.lit(upload_id, pl.Categorical),
    )
    return frame.match_to_schema(SIGHTINGS, missing_columns="insert")
