"""Reading stored sightings by the venue's settings and places, and saying which are left out.

Only the rules that need no more than one device's sightings on one day are here. Those that judge a
device by its whole history are in `devices.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.sessionizer import _day_kernels
from footpath.sessionizer.clock import resolve_times
from footpath.sessionizer.stays import as_array, in_time_order, is_weak, number_values
from footpath.shared.domain.clock import DAY_US, MINUTE_US, wall_clock_us
from footpath.shared.domain.places import NO_PLACE, sensor_keys
from footpath.shared.domain.sightings import has_unclear_signals
from footpath.shared.domain.stay_table import SIGHTING_REASONS, SURVEYED_DAYS
from footpath.shared.schemas.settings import VenueSettings, minute_range
from footpath.shared.schemas.stay_table import TableInputs

KEPT = len(SIGHTING_REASONS)
_DEVICE_DAY = pl.Schema({name: SURVEYED_DAYS[name] for name in ("device", "login", "day")})


@dataclass
class Screened:
    """Sightings, grouped into device-days: those of one device and login that start on one day.

    `rows` has instants for times, and these columns more: `wall_clock_us`, `day`, `device_day` (a
    row of `device_days`), `place` (a position, or NO_PLACE) and `reason` (a position in
    SIGHTING_REASONS, or KEPT). Its `sensor` is a position in `sensor_keys`.
    """

    rows: pl.DataFrame
    # `device`, `login` and `day`.
    device_days: pl.DataFrame
    sensor_keys: pl.Series
    # `order[offsets[g]:offsets[g + 1]]` are the rows of device-day g, in order of time.
    order: np.ndarray
    offsets: np.ndarray


def screen(sightings: pl.DataFrame, days: Sequence[int], inputs: TableInputs) -> Screened | None:
    """Return the stored sightings that start on these days, or None if there is none."""
    rows = resolve_times(sightings, inputs.settings.zone)
    wall_clock = pl.Series(wall_clock_us(rows["time_us"].to_numpy(), inputs.settings.zone))
    rows = rows.with_columns(wall_clock_us=wall_clock, day=(wall_clock // DAY_US).cast(pl.Int32))
    rows = rows.filter(pl.col("day").is_in(days))
    if rows.is_empty():
        return None
    # Most logs have no logins, and a column less is quicker to hash.
    groups = ["device", "login", "day"] if rows["login"].count() else ["device", "day"]
    device_day, distinct = number_values(rows.select(groups).to_struct())
    device_days = distinct.struct.unnest().match_to_schema(_DEVICE_DAY, missing_columns="insert")
    sensor, keys = _number_sensors(rows["sensor"])
    place = inputs.places.locate(keys.to_list(), sensor, rows["day"].to_numpy())
    rows = rows.with_columns(device_day=device_day, sensor=sensor, place=place)
    order, offsets = in_time_order(
        as_array(rows["device_day"], np.uint32), as_array(rows["time_us"], np.int64)
    )
    rows = rows.with_columns(reason=_first_reason(_repeats(rows, order, offsets), inputs))
    return Screened(rows, device_days, keys, order, offsets)


def _number_sensors(sensors: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return (codes, keys). Spellings of one sensor's address get the same code."""
    codes, spellings = number_values(sensors)
    code_of_spelling, keys = number_values(pl.Series(sensor_keys(spellings.cast(str).to_list())))
    return code_of_spelling[codes], keys


def _first_reason(repeats: np.ndarray, inputs: TableInputs) -> pl.Expr:
    settings = inputs.settings
    length_us = (pl.col("end_us") - pl.col("time_us")).fill_null(0)
    lacks_zone = pl.col("was_local") & (settings.timezone is None)
    lacks_scale = (pl.col("rssi") > 0) & has_unclear_signals(inputs.ingested, settings.rssi_scale)
    applies = {
        "duplicates": pl.lit(pl.Series(repeats)),
        "needs_a_setting": lacks_zone | lacks_scale,
        "unknown_sensors": pl.col("place") == NO_PLACE,
        "longer_than_a_day": length_us > DAY_US,
        "weak_signals": is_weak(settings),
        "outside_opening_hours": is_closed(pl.col("wall_clock_us"), length_us, settings),
    }
    reason = pl.lit(KEPT, pl.UInt8)
    for number, name in reversed(list(enumerate(SIGHTING_REASONS))):
        reason = pl.when(applies[name]).then(pl.lit(number, pl.UInt8)).otherwise(reason)
    return reason


def _repeats(rows: pl.DataFrame, order: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return which rows repeat an earlier one exactly."""
    start, sensor = as_array(rows["time_us"], np.int64), as_array(rows["sensor"], np.uint32)
    repeats = _day_kernels.possible_repeats(order, offsets, start, sensor, int(sensor.max()) + 1)
    # A time that lacks its zone must not displace the same sighting from a file that has one.
    row = pl.struct("device_day", "sensor", "time_us", "end_us", "rssi", "trigger")
    if repeats.any():
        suspects = rows.with_row_index().filter(repeats).sort("was_local", maintain_order=True)
        repeats[suspects["index"].to_numpy()] = suspects.select(
            ~row.is_first_distinct()
        ).to_series()
    return repeats


def is_closed(wall_clock: pl.Expr, length_us: pl.Expr, settings: VenueSettings) -> pl.Expr:
    """Return whether a span of time falls wholly outside the opening hours."""
    if not settings.opening_hours:
        return pl.lit(False)
    opens, open_for = (minutes * MINUTE_US for minutes in minute_range(settings.opening_hours))
    since_opening = (wall_clock - opens) % DAY_US
    return (since_opening >= open_for) & (since_opening + length_us < DAY_US)
