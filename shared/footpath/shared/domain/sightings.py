"""Sightings as they are stored, and how they are spread over shards."""

from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from footpath.shared.domain.stays import PUBLISHED_STAYS
from footpath.shared.errors import InputError
from footpath.shared.runtime import Runtime
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.tasks import IngestSummary, Part
from footpath.shared.storage.layout import new_key
from footpath.shared.storage.store import Store
from footpath.shared.storage.tables import parts
from footpath.shared.wording import ADD_TO_SETTINGS

MAX_UPLOAD_BYTES = 20 << 30
MAX_ID_LENGTH = 256
# From 1973 to 2100. Within it, a number's size tells its unit.
FIRST_SECOND, LAST_SECOND = 10**8, 4_102_444_800
# Triggers. Entering a zone and then leaving it make one interval.
ENTER, EXIT = 1, 2
# Times, signals and flags stay as written, so that the settings that read them can change later.
# A local time had no offset: it is what the venue's clocks showed.
SCHEMA = pl.Schema(
    {
        "device": pl.UInt64(),
        "sensor": pl.Categorical(),
        "time_us": pl.Int64(),
        "time_is_local": pl.Boolean(),
        "end_us": pl.Int64(),
        "end_is_local": pl.Boolean(),
        "dwell_us": pl.Int64(),
        "rssi": pl.Float32(),
        "random": pl.Boolean(),
        "trigger": pl.Int8(),
        "upload": pl.Categorical(),
    }
)
# A shard is a range of pseudonyms, in whole buckets. Parts are sorted by the pseudonym's top byte,
# so any number of shards can each read only their own row groups.
_BUCKET_SHIFT = 48
_BUCKETS = 1 << 16
_ROW_GROUP = 1 << 16
_PARTS_A_READ = 32


def shard_of(pseudonyms: np.ndarray, shards: int) -> np.ndarray:
    return (pseudonyms >> np.uint64(_BUCKET_SHIFT)).astype(np.int64) * shards // _BUCKETS


def in_shard(shard: int, shards: int) -> pl.Expr:
    low, high = (-(-edge * _BUCKETS // shards) << _BUCKET_SHIFT for edge in (shard, shard + 1))
    return pl.col("device").is_between(pl.lit(low, pl.UInt64), pl.lit(high - 1, pl.UInt64))


def write_part(
    store: Store, venue_id: str, sightings: pl.DataFrame, job_id: str = "shared"
) -> Part:
    top_byte = (sightings["device"].to_numpy() >> np.uint64(56)).astype(np.uint8)
    key = new_key(venue_id, "sightings", job_id)
    # Columns with nothing in them are left out, so read parts with SCHEMA.
    filled = sightings.select(
        column.name for column in sightings if column.null_count() < len(column)
    )
    store.put_frame(key, filled[np.argsort(top_byte, kind="stable")], _ROW_GROUP)
    first, last = sightings.select(
        first=pl.min("time_us"), last=pl.max_horizontal(pl.max("time_us"), pl.max("end_us"))
    ).row(0)
    return Part(key=key, rows=sightings.height, first_time_us=first, last_time_us=last)


def write_stays(store: Store, venue_id: str, stays: pl.DataFrame, job_id: str = "shared") -> Part:
    key = new_key(venue_id, "stays", job_id)
    store.put_frame(key, stays)
    first, last = stays.select(pl.min("start_us"), pl.max("end_us")).row(0)
    return Part(key=key, rows=stays.height, first_time_us=first, last_time_us=last)


def read_stays(
    store: Store, connection: sa.Connection, venue_id: str, wanted: pl.Expr
) -> pl.DataFrame:
    """The `wanted` rows of the venue's published stays."""
    listed = sa.select(parts.c.key).filter_by(venue_id=venue_id, kind="stays")
    if keys := list(connection.scalars(listed)):
        return store.read(keys, lambda rows: rows.filter(wanted))
    return PUBLISHED_STAYS.to_frame()


def is_known_signal(rssi: pl.Expr) -> pl.Expr:
    """Drivers write 0, -1, 127 or less than -127 when they have no reading."""
    return ((rssi >= -127) & (rssi != 0) & (rssi != -1) & (rssi != 127)).fill_null(False)


def signal_counts(sightings: pl.DataFrame) -> dict[str, Any]:
    rssi = pl.col("rssi")
    return sightings.select(
        positive_signals=((rssi > 0) & (rssi != 127)).sum(),
        negative_signals=(is_known_signal(rssi) & (rssi < 0)).sum(),
        unknown_signals=(rssi.is_not_null() & ~is_known_signal(rssi)).sum(),
    ).row(0, named=True)


def check_readable(summary: IngestSummary, settings: VenueSettings) -> None:
    """Refuse sightings that cannot be read rightly until a setting says how."""
    if summary.local_times and not settings.timezone:
        raise InputError(
            "The times have no offset, so the venue's time zone is needed. Pass --timezone, or "
            f'make it a setting. {ADD_TO_SETTINGS}\ntimezone = "Europe/Paris"'
        )
    if summary.positive_signals > summary.negative_signals and settings.rssi_scale == "dbm":
        raise InputError(
            'Most signals are positive, so they are not dBm. Say which way they run: "strength", '
            f'or "distance" where smaller is nearer. {ADD_TO_SETTINGS}\nrssi_scale = "strength"'
        )


def read_sightings(
    runtime: Runtime, venue_id: str, wanted: pl.Expr, *which: sa.ColumnElement[bool]
) -> pl.DataFrame:
    """The `wanted` rows of some parts. A part may be replaced meanwhile, under the same number."""
    listed = parts.select().filter_by(venue_id=venue_id, kind="sightings").where(*which)
    listed = listed.order_by(parts.c.number).limit(_PARTS_A_READ)
    frames, done = [SCHEMA.to_frame()], 0
    while batch := runtime.database.all(listed.where(parts.c.number > done)):
        try:
            frames.append(
                runtime.store.read(
                    [part.key for part in batch], lambda rows: rows.filter(wanted), SCHEMA
                )
            )
            done = batch[-1].number
        except FileNotFoundError:
            now = runtime.database.all(listed.where(parts.c.number > done))
            if {part.key for part in batch} <= {part.key for part in now}:
                raise
    return pl.concat(frames).drop("upload")
