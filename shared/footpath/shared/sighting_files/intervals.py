"""Reading when each of a block's sightings starts and, if it is an interval, when it ends."""

import polars as pl

from footpath.shared.domain.clock import DAY_US, SECOND_US
from footpath.shared.reading.cells import is_blank
from footpath.shared.reading.durations import read_seconds
from footpath.shared.reading.layouts import Layout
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
    cells: pl.DataFrame, rules: TimeRules, dwell_column: str, layout: Layout, faults: Faults
) -> dict[str, pl.Series]:
    """Return the stored columns for the time, and for the end and the dwell if there are any."""
    times = read_times(cells["time"], rules)
    if "received" in cells and times["us"].null_count():
        times = _or_else(times, _less_the_delay(read_times(cells["received"], rules), cells))
    elif "delay" in cells and "received" not in cells:
        times = _less_the_delay(times, cells)
    cause = "the time is not Unix seconds or milliseconds, or a date with a time of day"
    faults.add(times["us"].is_null(), cause, show="time")
    columns = {"time_us": times["us"], "time_is_local": times["local"]}

    nothing = pl.repeat(None, cells.height, dtype=pl.Float64, eager=True)
    seconds = read_seconds(cells["dwell"], dwell_column) if "dwell" in cells else nothing
    has_end = nothing.is_not_null()
    if "end" in cells or "updated" in cells:
        is_superseded = (seconds > 0).fill_null(False) & layout.trusts_dwell
        ends = _ends(cells.with_columns(superseded=is_superseded), times, rules, seconds, faults)
        columns.update(end_us=ends["us"], end_is_local=ends["local"])
        has_end = ends["us"].is_not_null()
    if "dwell" in cells:
        columns["dwell_us"] = _dwells(cells["dwell"], seconds, ~has_end, faults)
        if layout.time_is_end:
            columns["time_us"] = times["us"] - columns["dwell_us"].fill_null(0)
    return columns


def _ends(
    cells: pl.DataFrame, times: pl.DataFrame, rules: TimeRules, seconds: pl.Series, faults: Faults
) -> pl.DataFrame:
    """Return `us` and `local`, with no end where the session is open or its dwell says better."""
    wanted = ~cells["superseded"]
    if not wanted.any():
        return times.select(us=pl.lit(None, pl.Int64), local=pl.repeat(False, pl.len()))
    written = cells["end" if "end" in cells else "updated"]
    ends = read_times(written, rules)
    if (ends["us"] - times["us"] > MAX_INTERVAL_DAYS * DAY_US).any():
        wanted &= ~_is_open(written)
    if ends["us"].null_count() > written.null_count():
        is_unreadable = ends["us"].is_null() & seconds.is_null() & ~_is_open(written)
        faults.add(is_unreadable, "the end is not a time", show=written.name)
    if "updated" in cells and ends["us"].null_count():
        ends = _or_else(ends, read_times(cells["updated"], rules))
    ends = ends.select(pl.when(wanted).then("us"), pl.col("local") & wanted)
    if "date" in cells and "end_date" not in cells:
        # An end that is only a time of day may be after midnight.
        is_next_day = (ends["us"] - times["us"]).is_between(-DAY_US, -DAY_US // 2, closed="right")
        ends = ends.with_columns(pl.col("us") + is_next_day.cast(pl.Int64).fill_null(0) * DAY_US)
    length = ends["us"] - times["us"]
    faults.add((length < 0) & (ends["local"] == times["local"]), "it ends before it starts")
    faults.add(length > MAX_INTERVAL_DAYS * DAY_US, _TOO_LONG)
    return ends


def _or_else(times: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    is_known = times["us"].is_not_null()
    return pl.DataFrame([times[name].zip_with(is_known, others[name]) for name in times.columns])


def _less_the_delay(times: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Return when records were made, from when a RADIUS server got them."""
    if "delay" not in cells:
        return times
    delay_us = (read_seconds(cells["delay"]) * SECOND_US).cast(pl.Int64, strict=False)
    return times.with_columns(pl.col("us") - delay_us.fill_null(0).clip(0, DAY_US))


def _is_open(ends: pl.Series) -> pl.Series:
    text = pl.lit(ends.cast(pl.String))
    return pl.select(is_blank(text) | text.str.contains(_STILL_OPEN)).to_series()


def _dwells(
    cells: pl.Series, seconds: pl.Series, is_needed: pl.Series, faults: Faults
) -> pl.Series:
    """Return lengths in microseconds. A bad one is a fault only in a row that has no end."""
    if seconds.null_count() > cells.null_count():
        is_unreadable = is_needed & seconds.is_null() & ~_is_open(cells)
        faults.add(
            is_unreadable,
            "the dwell is not seconds, or a length such as 1:20:00 or 20 min",
            "dwell",
        )
    is_too_long = seconds > MAX_INTERVAL_DAYS * DAY_US / SECOND_US
    faults.add(is_needed & (seconds < 0), "the dwell is negative")
    faults.add(is_needed & is_too_long, _TOO_LONG)
    return (
        (seconds.clip(0, MAX_INTERVAL_DAYS * DAY_US / SECOND_US) * SECOND_US).round().cast(pl.Int64)
    )
