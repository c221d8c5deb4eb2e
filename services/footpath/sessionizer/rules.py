"""Which sightings are left out, and why."""

import numpy as np
import polars as pl

from footpath.sessionizer import _kernels
from footpath.sessionizer.stays import as_array, in_time_order
from footpath.shared.domain.stays import DAY_US, HOUR_US, MINUTE_US, wall_clock_us
from footpath.shared.schemas.settings import VenueSettings, minute_range

_STAFF_DAY_US, _STAFF_DAYS = 6 * HOUR_US, 3
_PASSING_US = 30 * MINUTE_US


def apply_rules(
    sightings: pl.DataFrame, enrolled: np.ndarray, settings: VenueSettings
) -> tuple[np.ndarray, np.ndarray, dict[str, dict[str, int]]]:
    """Which rows to keep, which devices are not shoppers', and counts of what was left out.

    `sightings` has numbered `device`, `sensor` and `place` (-1 for none), `time_us`, `end_us`,
    `rssi` and `random`. `enrolled` is by device. A row counts under its first reason only.
    """
    device = as_array(sightings["device"], np.uint32)
    start = as_array(sightings["time_us"], np.int64)
    end = as_array(sightings["end_us"].fill_null(sightings["time_us"]), np.int64)
    wall_clock = wall_clock_us(start, settings.zone)
    order, offsets = in_time_order(device, start)

    gap = round(settings.visit_gap_minutes * MINUTE_US)
    activity = _kernels.device_activity(order, offsets, start, end, wall_clock, gap, _STAFF_DAY_US)
    flagged = np.bincount(device[sightings["random"].to_numpy()], minlength=len(enrolled)) > 0
    unwanted = _unwanted_devices(activity, flagged, enrolled, settings)
    reasons = {
        "duplicates": _repeats(sightings, order, offsets, start),
        "unknown_sensors": sightings["place"].to_numpy() < 0,
        "longer_than_a_day": end - start > DAY_US,
        "outside_opening_hours": is_closed(wall_clock, end - start, settings),
        **{reason: devices[device] for reason, devices in unwanted.items()},
    }
    keep, rows = np.ones(len(device), bool), {}
    for reason, applies in reasons.items():
        rows[reason] = int(np.count_nonzero(keep & applies))
        keep &= ~applies
    devices = {reason: int(found.sum()) for reason, found in unwanted.items()}
    return (
        keep,
        unwanted["fixed_devices"] | unwanted["staff"],
        {"left_out": rows, "devices_left_out": devices},
    )


def _repeats(
    sightings: pl.DataFrame, order: np.ndarray, offsets: np.ndarray, start: np.ndarray
) -> np.ndarray:
    sensor = as_array(sightings["sensor"], np.uint32)
    repeats = _kernels.possible_repeats(order, offsets, start, sensor, int(sensor.max()) + 1)
    row = pl.struct("device", "sensor", "time_us", "end_us", "rssi", "trigger")
    if repeats.any():
        repeats[repeats] = sightings.filter(repeats).select(~row.is_first_distinct()).to_series()
    return repeats


def is_closed(wall_clock: np.ndarray, length_us: np.ndarray, settings: VenueSettings) -> np.ndarray:
    """Whether each span of time falls wholly outside the opening hours."""
    if not settings.opening_hours:
        return np.zeros(len(wall_clock), bool)
    opens, open_for = (minutes * MINUTE_US for minutes in minute_range(settings.opening_hours))
    since_opening = (wall_clock - opens) % DAY_US
    return (since_opening >= open_for) & (since_opening + length_us < DAY_US)


def _unwanted_devices(
    activity: np.ndarray, flagged: np.ndarray, enrolled: np.ndarray, settings: VenueSettings
) -> dict[str, np.ndarray]:
    days, nights, long_days, heard_over_us = activity.T
    stranger = ~enrolled & (settings.sensor_kind != "gate")
    closed_at_night = is_closed(np.array([HOUR_US]), np.array([4 * HOUR_US - 1]), settings)[0]
    fixed = stranger & closed_at_night & (2 * nights > days)
    staff = stranger & ~fixed & (long_days >= _STAFF_DAYS)
    passing = flagged & (heard_over_us < _PASSING_US) & (settings.sensor_kind == "wifi")
    return {"fixed_devices": fixed, "staff": staff, "random_addresses": stranger & ~fixed & passing}
