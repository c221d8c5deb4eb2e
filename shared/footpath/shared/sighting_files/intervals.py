"""Reading when each of a block's sightings starts and, if it is an interval, when it ends."""

import polars as pl

from footpath.shared.domain.clock import DAY_US, SECOND_US
from footpath.shared.reading.cells import is_blank
from footpath.shared.reading.durations import read_seconds
from footpath.shared.reading.times import TimeRules, read_times
from footpath.shared.sighting_files.faults import Faults

MAX_INTERVAL_DAYS = 366
_TOO_LONG = f"it lasts over {MAX_INTERVAL_DAYS} days"
# What systems write as the end of a session that is still open.
_STILL_OPEN = (
    r"(?i)^\W*(?:0|-1|0000-00-00.*|1970-01-01.*|9999-12-31.*|4\d{9}(?:\d{3})?|none|active|online"
    r"|open|ongoing|now|never|(?:still |currently )?(?:connected|associated)|in progress)\W*$"
)


def read_intervals(
    cells: pl.DataFrame, rules: TimeRules, dwell_unit: float, time_is_end: bool, faults: Faults
) -> dict[str, pl.Series]:
    """Return the stored columns for the time, and for the end and the dwell if there are any."""
    times = read_times(cells["time"], rules)
    if "received" in cells and times["us"].null_count():
        times = _or_when_received(times, cells, rules)
    cause = "the time is not Unix seconds or milliseconds, or a date with a time of day"
    faults.add(times["us"].is_null(), cause, show="time")
    columns = {"time_us": times["us"], "time_is_local": times["local"]}
    has_end = has_dwell = pl.repeat(False, cells.height, eager=True)
    if "end" in cells:
        ends = read_times(cells["end"], rules)
        end_us = ends["us"]
        length = end_us - times["us"]
        if (length > MAX_INTERVAL_DAYS * DAY_US).any():
            end_us = end_us.set(_is_open(cells["end"]), None)
            length = end_us - times["us"]
        if "date" in cells and "end_date" not in cells:
            # An end that is only a time of day may be after midnight.
            end_us += length.is_between(-DAY_US, -DAY_US // 2, closed="right") * DAY_US
            length = end_us - times["us"]
        faults.add((length < 0) & (ends["local"] == times["local"]), "it ends before it starts")
        faults.add(length > MAX_INTERVAL_DAYS * DAY_US, _TOO_LONG)
        columns.update(end_us=end_us, end_is_local=ends["local"])
        has_end = end_us.is_not_null()
    if "dwell" in cells:
        columns["dwell_us"] = _dwells(cells["dwell"], dwell_unit, ~has_end, faults)
        has_dwell = columns["dwell_us"].is_not_null()
    if "end" in cells and columns["end_us"].null_count() > cells["end"].null_count():
        faults.add(~has_end & ~has_dwell & ~_is_open(cells["end"]), "the end is not a time", "end")
    if time_is_end and "dwell" in cells:
        columns["time_us"] = times["us"] - columns["dwell_us"].fill_null(0)
    return columns


def _or_when_received(times: pl.DataFrame, cells: pl.DataFrame, rules: TimeRules) -> pl.DataFrame:
    """Date a record that has no readable time by when the server got it, less its delay."""
    received = read_times(cells["received"], rules)
    if "delay" in cells:
        delay_us = (read_seconds(cells["delay"]) * SECOND_US).cast(pl.Int64, strict=False)
        received = received.with_columns(pl.col("us") - delay_us.fill_null(0).clip(0, DAY_US))
    is_known = times["us"].is_not_null()
    return pl.DataFrame([times[name].zip_with(is_known, received[name]) for name in times.columns])


def _is_open(ends: pl.Series) -> pl.Series:
    text = pl.lit(ends.cast(pl.String))
    return pl.select(is_blank(text) | text.str.contains(_STILL_OPEN)).to_series()


def _dwells(
    cells: pl.Series, unit_seconds: float, is_needed: pl.Series, faults: Faults
) -> pl.Series:
    """Return lengths in microseconds. A bad one is a fault only in a row that has no end."""
    seconds = read_seconds(cells, unit_seconds)
    if seconds.null_count() > cells.null_count():
        is_unreadable = is_needed & seconds.is_null() & ~_is_open(cells)
        faults.add(is_unreadable, "the dwell is not seconds, or a length such as 1:20:00", "dwell")
    is_too_long = seconds > MAX_INTERVAL_DAYS * DAY_US / SECOND_US
    faults.add(is_needed & (seconds < 0), "the dwell is negative")
    faults.add(is_needed & is_too_long, _TOO_LONG)
    return (
        (seconds.clip(0, MAX_INTERVAL_DAYS * DAY_US / SECOND_US) * SECOND_US).round().cast(pl.Int64)
    )
