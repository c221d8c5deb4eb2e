"""Sightings as they are stored: in Parquet parts that never change, sorted by day."""

from typing import Any

import numpy as np
import polars as pl

from footpath.shared.domain.clock import DAY_US, HOUR_US
from footpath.shared.errors import InputError
from footpath.shared.questions import OpenQuestionsError, Question
from footpath.shared.schemas.settings import RssiScale, VenueSettings
from footpath.shared.schemas.sightings import IngestSummary, Part, Span
from footpath.shared.storage.layout import new_key
from footpath.shared.storage.store import Store

MAX_UPLOAD_BYTES = 20 << 30
MAX_ID_LENGTH = 256
NO_RECORDS = "Its list of records is empty."
# Values of `trigger`. Entering a zone and then leaving it make one interval.
ENTER, EXIT = 1, 2
# Times, signals and flags stay as written, so that the settings that read them can change later.
# A local time had no offset: it is what the venue's clocks showed.
SIGHTINGS = pl.Schema(
    {
        "device": pl.UInt64(),
        # The account under which the device joined the network, if the log says.
        "login": pl.UInt64(),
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
_SMALLEST_ROW_GROUP, _BUSY_ROW_GROUP, _LARGEST_ROW_GROUP = 1 << 12, 1 << 14, 1 << 16
_BUSY_DAY_ROWS = 5_000_000


def write_part(store: Store, venue_id: str, sightings: pl.DataFrame, job_id: str) -> Part:
    """Store sightings by day, in row groups of a day or less, so that a day can be read alone."""
    # Columns with nothing in them are left out, so a part must be read with SIGHTINGS.
    filled = sightings.select(column.name for column in sightings if column.count())
    time_us = sightings["time_us"].to_numpy()
    order = (time_us // DAY_US).astype(np.uint16)
    days = np.count_nonzero(np.bincount(order))
    row_group = min(max(sightings.height // int(days), _SMALLEST_ROW_GROUP), _LARGEST_ROW_GROUP)
    if sightings.height * DAY_US / max(np.ptp(time_us), HOUR_US) > _BUSY_DAY_ROWS:
        # Such a day is read in shards. With this order, each shard can skip most row groups.
        top_byte = sightings["device"].to_numpy() >> np.uint64(56)
        order = (order - order.min()) * 256 + top_byte.astype(np.uint16)
        row_group = _BUSY_ROW_GROUP
    if (order[1:] < order[:-1]).any():
        filled = filled[np.argsort(order, kind="stable")]
    key = new_key(venue_id, "sightings", job_id)
    store.put_frame(key, filled, row_group)
    return Part(key=key, spans=spans_of(filled["time_us"]))


def spans_of(time_us: pl.Series) -> list[Span]:
    """Return a span for each UTC day of these times, which must be in order of day."""
    times = time_us.to_numpy()
    firsts = np.flatnonzero(np.diff(times // DAY_US, prepend=-1))
    lows, highs = (reduce.reduceat(times, firsts).tolist() for reduce in (np.minimum, np.maximum))
    return list(map(Span, lows, highs, np.diff(firsts, append=len(times)).tolist(), strict=True))


def is_of(pseudonyms: pl.Series) -> pl.Expr:
    """Return whether a sighting's device or login is one of these."""
    return pl.any_horizontal(pl.col("device", "login").is_in(pseudonyms.implode()).fill_null(False))


def is_known_signal(rssi: pl.Expr) -> pl.Expr:
    """Return False for 0, -1, 127 and under -127, which drivers write when they have no reading."""
    return ((rssi >= -127) & (rssi != 0) & (rssi != -1) & (rssi != 127)).fill_null(False)


def signal_counts(sightings: pl.DataFrame) -> dict[str, Any]:
    rssi = pl.col("rssi")
    return sightings.select(
        positive_signals=((rssi > 0) & (rssi != 127)).sum(),
        negative_signals=(is_known_signal(rssi) & (rssi < 0)).sum(),
        unknown_signals=(rssi.is_not_null() & ~is_known_signal(rssi)).sum(),
    ).row(0, named=True)


def has_unclear_signals(summary: IngestSummary, rssi_scale: RssiScale) -> bool:
    are_positive = summary.positive_signals > summary.negative_signals or summary.positive_files
    return bool(are_positive) and rssi_scale == "dbm"


def settings_needed(summary: IngestSummary, zone: str | None, scale: RssiScale) -> list[Question]:
    """Return what must be set before these sightings can be read rightly."""
    questions = []
    if summary.local_times and not zone:
        text = (
            "The times have no offset, so the venue's time zone is needed. Pass --timezone, or "
            "make it a setting."
        )
        questions.append(Question(text, "timezone", "Europe/Paris"))
    if has_unclear_signals(summary, scale):
        where = "".join(f" in {name}" for name in summary.positive_files[:1] if name)
        text = (
            f"Most signals are positive{where}, so they are not dBm. Say which way they run: "
            '"strength", or "distance" where smaller is nearer, as when 61 stands for -61.'
        )
        questions.append(Question(text, "rssi_scale", "strength"))
    return questions


def check_readable(summary: IngestSummary, settings: VenueSettings) -> None:
    if questions := settings_needed(summary, settings.timezone, settings.rssi_scale):
        raise OpenQuestionsError(questions)


def check_mostly_readable(summary: IngestSummary) -> None:
    if not summary.rows_read and NO_RECORDS not in summary.understood.notes:
        raise InputError("The file holds no sightings.")
    if 2 * summary.rows_unreadable > summary.rows_read - summary.not_sightings:
        first = summary.examples[0]
        raise InputError(
            f"{summary.rows_unreadable:,} of its {summary.rows_read:,} rows are unreadable. "
            f"On line {first.line}, {first.cause}."
        )
