"""Judging devices by their whole history: whose each is, and whether it is a visitor's at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from footpath.sessionizer.screening import is_closed
from footpath.shared.domain.clock import HOUR_US, MINUTE_US
from footpath.shared.domain.logins import personal_links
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
    """What the venue has said about devices, and what their logins say."""

    # `device` and `visitor`, for each device and each login in the people file.
    listed: pl.DataFrame
    ignored: pl.Series
    login_links: pl.DataFrame

    @cached_property
    def ties(self) -> pl.DataFrame:
        """Whose each device's rows are: `device`, `login` and `visitor`.

        A null login stands for all of the device's rows. Rows with no tie are the device's own.
        """
        whole = self.listed.select("device", pl.lit(None, pl.UInt64).alias("login"), "visitor")
        if self.login_links.is_empty():
            return whole
        links = personal_links(self.login_links, self.listed["device"])
        links = links.join(self.listed, left_on="login", right_on="device", how="left")
        by_login = links.select(
            "device",
            login=pl.when(~pl.col("is_only_login")).then("login"),
            visitor=pl.coalesce("visitor", "login"),
        )
        return pl.concat([whole, by_login])

    def visitors_of_rows(self, rows: pl.DataFrame) -> pl.Series:
        """Return the visitor of each row, which has a `device` and a `login`."""
        ties = self._ties_of(rows["device"])
        whole = ties.filter(pl.col("login").is_null()).drop("login")
        visitors = rows.select("device").join(whole, "device", "left", maintain_order="left")[
            "visitor"
        ]
        if whole.height < ties.height:
            keys = ["device", "login"]
            by_login = rows.select(keys).join(ties, keys, "left", maintain_order="left")
            visitors = visitors.fill_null(by_login["visitor"])
        return visitors.fill_null(rows["device"])

    def visitors_of(self, devices: pl.Series) -> pl.Series:
        """Return the visitors to whom any of these devices' rows may belong."""
        ties = self._ties_of(devices)
        wholly_tied = ties.filter(pl.col("login").is_null())["device"]
        return pl.concat([ties["visitor"], devices.filter(~devices.is_in(wholly_tied.implode()))])

    def devices_of(self, visitors: pl.Series) -> pl.Series:
        """Return the devices that are tied to these visitors."""
        return self.ties.filter(pl.col("visitor").is_in(visitors.implode()))["device"]

    def customers_devices(self, devices: pl.Series) -> pl.Series:
        """Return those of the devices that are wholly a listed customer's."""
        whole = self._ties_of(devices).filter(pl.col("login").is_null())
        if self.login_links.height:
            whole = whole.filter(pl.col("visitor").is_in(self.listed["visitor"].implode()))
        return whole["device"]

    def _ties_of(self, devices: pl.Series) -> pl.DataFrame:
        return self.ties.filter(pl.col("device").is_in(devices.implode()))


def without(few: pl.Series, many: pl.Series) -> pl.Series:
    """Return the values of `few` that `many` lacks, without building a hash table of `many`."""
    return few.filter(~few.is_in(many.filter(many.is_in(few.implode())).implode()))


def in_doubt(devices: pl.Series, lists: DeviceLists, settings: VenueSettings) -> pl.Series:
    """Return the devices to judge. A customer's need no judging, and gates log only people."""
    if settings.sensor_kind == "gate":
        return devices.clear()
    return without(devices, lists.customers_devices(devices))


def judge_devices(
    history: pl.DataFrame, lists: DeviceLists, stray_days: Sequence[int], settings: VenueSettings
) -> pl.Expr:
    """Return an expression for a device-day's `left_out_as`.

    `history` has the JUDGED_COLUMNS of every day of each device that is in doubt.
    """
    is_stray, device = pl.col("day").is_in(stray_days), pl.col("device")
    history = history.filter(~is_stray)
    if lists.login_links.height:
        history = _one_row_a_day(history)
    applies = {
        "stray_dates": is_stray,
        "ignored_devices": device.is_in(lists.ignored.implode()),
        "fixed_devices": device.is_in(_fixed(history, settings).implode()),
        "staff": device.is_in(_staff(history).implode()),
        "random_addresses": device.is_in(_passing(history, settings).implode()),
    }
    reason = pl.coalesce(pl.when(applies[name]).then(pl.lit(name)) for name in DEVICE_REASONS)
    return reason.cast(DEVICE_DAYS["left_out_as"])


def _one_row_a_day(days: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows that a device has for the logins of one day."""
    return days.group_by("device", "day").agg(
        pl.min("first_us"),
        pl.max("last_us"),
        pl.sum("kept", "outside_opening_hours", "unknown_sensors"),
        pl.col(pl.Boolean).any(),
    )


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
