"""Judging devices by their whole history: whose each is, and whether it is a visitor's at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from footpath.sessionizer.screening import is_closed
from footpath.shared.domain.clock import HOUR_US, MINUTE_US
from footpath.shared.domain.stay_table import DEVICE_DAYS, DEVICE_REASONS
from footpath.shared.schemas.settings import VenueSettings

_STAFF_SHIFTS_A_WEEK = 3
_PASSING_US = 30 * MINUTE_US
JUDGED_COLUMNS = [
    *("device", "day", "first_us", "last_us", "kept", "outside_opening_hours", "unknown_sensors"),
    *("heard_at_night", "heard_round_the_clock", "heard_for_a_shift"),
    *("has_random_probe", "has_session"),
]


@dataclass
class DeviceLists:
    """What the venue has said about devices."""

    # `device` and `visitor`, for each device in the people file.
    owners: pl.DataFrame
    ignored: pl.Series

    def visitors_of(self, devices: pl.Series) -> pl.Series:
        """Return each device's customer. A device that has none is a visitor by itself."""
        owners = self.owners.filter(pl.col("device").is_in(devices.implode()))
        found = devices.to_frame("device").join(owners, "device", "left", maintain_order="left")
        return found["visitor"].fill_null(devices)

    def devices_of(self, visitors: pl.Series) -> pl.Series:
        """Return the listed devices of these visitors."""
        return self.owners.filter(pl.col("visitor").is_in(visitors.implode()))["device"]


def without(few: pl.Series, many: pl.Series) -> pl.Series:
    """Return the values of `few` that `many` lacks, without building a hash table of `many`."""
    return few.filter(~few.is_in(many.filter(many.is_in(few.implode())).implode()))


def in_doubt(devices: pl.Series, lists: DeviceLists, settings: VenueSettings) -> pl.Series:
    """Return the devices to judge. A listed one is a customer's, and gates log only people."""
    if settings.sensor_kind == "gate":
        return devices.clear()
    return without(devices, lists.owners["device"])


def judge_devices(
    history: pl.DataFrame, lists: DeviceLists, stray_days: Sequence[int], settings: VenueSettings
) -> pl.Expr:
    """Return an expression for a device-day's `left_out_as`.

    `history` has the JUDGED_COLUMNS of every day of each device that is in doubt.
    """
    is_stray, device = pl.col("day").is_in(stray_days), pl.col("device")
    history = history.filter(~is_stray)
    applies = {
        "stray_dates": is_stray,
        "ignored_devices": device.is_in(lists.ignored.implode()),
        "fixed_devices": device.is_in(_fixed(history, settings).implode()),
        "staff": device.is_in(_staff(history).implode()),
        "random_addresses": device.is_in(_passing(history, settings).implode()),
    }
    reason = pl.coalesce(pl.when(applies[name]).then(pl.lit(name)) for name in DEVICE_REASONS)
    return reason.cast(DEVICE_DAYS["left_out_as"])


def _fixed(days: pl.DataFrame, settings: VenueSettings) -> pl.Series:
    """Return the devices heard round the clock, or in a closed venue at night, on most days."""
    night = (pl.lit(time_us, pl.Int64) for time_us in (HOUR_US, 4 * HOUR_US - 1))
    is_closed_at_night = is_closed(next(night), next(night), settings)
    never_leaves = pl.col("heard_round_the_clock") | (pl.col("heard_at_night") & is_closed_at_night)
    sightings = pl.col("kept") + pl.col("outside_opening_hours") + pl.col("unknown_sensors")
    devices = days.with_columns(share=never_leaves, sightings=sightings).group_by("device")
    # A single session of a day is more likely a visitor's that ran until its time limit.
    is_fixed = (pl.col("share") > 0.5) & (pl.col("sightings") > 1)
    return devices.agg(pl.mean("share"), pl.sum("sightings")).filter(is_fixed)["device"]


def _staff(days: pl.DataFrame) -> pl.Series:
    """Return the devices that were present for a shift on three days of one week."""
    # 1 January 1970 was a Thursday, and weeks start on Monday.
    weeks = days.filter("heard_for_a_shift").group_by("device", week=(pl.col("day") + 3) // 7).len()
    return weeks.filter(pl.col("len") >= _STAFF_SHIFTS_A_WEEK)["device"]


def _passing(days: pl.DataFrame, settings: VenueSettings) -> pl.Series:
    """Return the random Wi-Fi addresses that only probed, and only briefly."""
    devices = days.group_by("device").agg(
        pl.col("has_random_probe", "has_session").any(),
        heard_over_us=pl.max("last_us") - pl.min("first_us"),
    )
    is_brief = (pl.col("heard_over_us") < _PASSING_US) & (settings.sensor_kind == "wifi")
    return devices.filter("has_random_probe", ~pl.col("has_session"), is_brief)["device"]
