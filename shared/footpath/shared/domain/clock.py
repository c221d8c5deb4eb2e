"""Units of time, and converting between instants and what a venue's clocks show.

A name that ends in `_us` is microseconds since 1970, or a length in microseconds. A `day` is a date
on the venue's calendar, counted from 1970.
"""

import datetime as dt
import time

import numpy as np
import polars as pl

SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US
# Time zones' offsets change on quarter hours only, so one look-up serves each.
_QUARTER_US = 15 * MINUTE_US


def wall_clock_us(time_us: np.ndarray, zone: str) -> np.ndarray:
    """Return what the venue's clocks showed at each instant."""
    if not len(time_us):
        return time_us
    first, last = time_us.min() // _QUARTER_US, time_us.max() // _QUARTER_US
    dense = last - first < len(time_us)
    probes = np.arange(first, last + 1) * _QUARTER_US if dense else time_us
    local = pl.Series(probes).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    offsets = local.dt.replace_time_zone(None).to_physical().to_numpy() - probes
    return time_us + (offsets[time_us // _QUARTER_US - first] if dense else offsets)


def date_of(day: int) -> dt.date:
    return dt.date(1970, 1, 1) + dt.timedelta(int(day))


def day_of(date: dt.date) -> int:
    return (date - dt.date(1970, 1, 1)).days


def weekday_of[Days: (int, np.ndarray, pl.Expr)](day: Days) -> Days:
    """Return the day of the week, from 0 for Monday. 1 January 1970 was a Thursday."""
    return (day + 3) % 7


def days_of(time_us: np.ndarray, zone: str) -> np.ndarray:
    """Return the venue's day at each instant."""
    return (wall_clock_us(time_us, zone) // DAY_US).astype(np.int32)


def today(zone: str) -> int:
    return days_of(np.array([time.time_ns() // 1000]), zone).item()


def to_instants(wall_clock_us: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
    """Return the instants at which clocks showed these times, and which fell in a clock change.

    An hour that happens twice is read as the first. One that is skipped is read as if the
    clocks had not yet gone forward.
    """
    quarter = wall_clock_us // _QUARTER_US
    wall = pl.col("quarter") * _QUARTER_US

    def offset(clock: pl.Expr, ambiguous: str) -> pl.Expr:
        zoned = clock.cast(pl.Datetime("us")).dt.replace_time_zone(
            zone, ambiguous=pl.lit(ambiguous), non_existent="null"
        )
        return clock - zoned.dt.epoch("us")

    table = quarter.drop_nulls().unique().to_frame("quarter")
    table = table.with_columns(
        offset=pl.coalesce(offset(wall, "earliest"), offset(wall - DAY_US, "earliest")),
        unclear=offset(wall, "null").is_null(),
    )
    offsets = quarter.replace_strict(table["quarter"], table["offset"], default=None)
    unclear = quarter.is_in(table.filter("unclear")["quarter"].implode()).fill_null(False)
    return wall_clock_us - offsets.cast(pl.Int64), unclear


def written_range_us(first_day: int, last_day: int, zone: str) -> tuple[int, int]:
    """Return bounds on the stored time of any sighting that starts on these days.

    A time is stored as written, so it may be an instant or what the venue's clocks showed.
    """
    midnights = np.array([first_day, last_day + 1]) * DAY_US
    # The offset may change within a day of either midnight.
    probes = (midnights[:, None] + [-DAY_US, DAY_US]).ravel()
    offsets = (wall_clock_us(probes, zone) - probes).tolist()
    slack_us = max(offsets) - min(offsets)
    low = midnights[0] - max(*offsets, 0) - slack_us
    return int(low), int(midnights[1] - min(*offsets, 0) + slack_us - 1)
