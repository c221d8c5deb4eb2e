"""Summing up some days' sightings: a row for each device and day, and for each sensor and day."""

import numpy as np
import polars as pl

from footpath.sessionizer import _day_kernels
from footpath.sessionizer.clock import latest_ends
from footpath.sessionizer.screening import KEPT, Screened
from footpath.sessionizer.stays import as_array, is_weak
from footpath.shared.domain.clock import DAY_US, HOUR_US, MINUTE_US, days_of
from footpath.shared.domain.stay_table import SENSOR_DAYS, SIGHTING_REASONS, SURVEYED_DAYS
from footpath.shared.schemas.stay_table import TableInputs

_SHIFT_US = 6 * HOUR_US


def survey_devices(screened: Screened, inputs: TableInputs) -> pl.DataFrame:
    """Return a frame of SURVEYED_DAYS."""
    rows, settings = screened.rows, inputs.settings
    is_kept, end = pl.col("reason") == KEPT, pl.coalesce("end_us", "time_us")
    kept = rows.with_columns(trigger=pl.when(is_kept).then("trigger"))
    is_session = pl.any_horizontal(pl.col("end_us", "trigger", "login").is_not_null())
    more = rows.select(
        end=end,
        reach=pl.when(is_kept).then(latest_ends(kept)).otherwise("time_us"),
        # A device is judged by all that heard it, also while the venue is closed.
        heard=~is_weak(settings) & (end - pl.col("time_us") <= DAY_US),
        is_session=is_session,
        is_random_probe=pl.col("random") & ~is_session,
    )
    first, last, reach, present, night, all_day, content = _day_kernels.measure_days(
        screened.order,
        screened.offsets,
        as_array(rows["time_us"], np.int64),
        as_array(more["end"], np.int64),
        as_array(rows["wall_clock_us"], np.int64),
        as_array(more["heard"], np.bool_),
        as_array(more["reach"], np.int64),
        as_array(_hashes(screened, inputs).reinterpret(signed=True), np.int64),
        round(settings.visit_gap_minutes * MINUTE_US),
    ).T
    device_day, count = rows["device_day"].to_numpy(), screened.device_days.height

    def rows_with(flag: pl.Series) -> np.ndarray:
        return np.bincount(device_day[flag.fill_null(False).to_numpy()], minlength=count)

    cell = device_day.astype(np.int64) * (KEPT + 1) + rows["reason"].to_numpy()
    by_reason = np.bincount(cell, minlength=count * (KEPT + 1)).reshape(count, -1)
    surveyed = screened.device_days.with_columns(
        content=content.astype(np.uint64),
        first_us=first,
        last_us=last,
        reach_us=reach,
        reach_day=days_of(reach, settings.zone),
        heard_at_night=night,
        heard_round_the_clock=all_day,
        heard_for_a_shift=present >= _SHIFT_US,
        has_random_probe=rows_with(more["is_random_probe"]) > 0,
        has_session=rows_with(more["is_session"]) > 0,
        **dict(zip((*SIGHTING_REASONS, "kept"), by_reason.T, strict=True)),
        in_a_clock_change=rows_with(rows["in_a_clock_change"]),
    )
    return surveyed.cast(SURVEYED_DAYS)


def _hashes(screened: Screened, inputs: TableInputs) -> pl.Series:
    """Hash each sighting with all that its stay depends on.

    Another version of polars may hash differently. That only has some stays found again.
    """
    rows, places = screened.rows, inputs.places
    kinds = {"id": places.ids, "sensitive": places.is_sensitive, "outside": places.is_outside}
    place_hashes = np.append(pl.DataFrame(kinds).hash_rows().to_numpy(), np.uint64(0))
    own = ["time_us", "end_us", "rssi", "trigger", "random", "in_a_clock_change", "reason"]
    content = rows.select(
        *own,
        sensor=screened.sensor_keys.hash().gather(rows["sensor"]),
        place=place_hashes[rows["place"].to_numpy()],
    )
    return content.hash_rows(seed=pl.Series([inputs.settings.model_dump_json()]).hash().item())


def survey_sensors(screened: Screened) -> pl.DataFrame:
    """Return a frame of SENSOR_DAYS."""
    # One number for the pair groups much faster than two.
    sensors = len(screened.sensor_keys)
    pair = pl.col("device_day").cast(pl.Int64) * sensors + pl.col("sensor").cast(pl.Int64)
    pairs = screened.rows.group_by(pair.alias("pair")).len()
    counts = pairs.group_by(
        screened.device_days["day"].gather(pairs["pair"] // sensors),
        sensor=pl.col("pair") % sensors,
    ).agg(sightings=pl.sum("len"), devices=pl.len())
    return counts.with_columns(sensor=screened.sensor_keys.gather(counts["sensor"])).cast(
        SENSOR_DAYS
    )
