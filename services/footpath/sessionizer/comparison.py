"""Comparing freshly surveyed days with the stays table, while reading little of its history.

A catch-up has surveyed some days, and may have new lists of devices. This finds the visitors whom
that touches, judges their devices again, and hands their old and new device-days to `find_stale`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from footpath.sessionizer.devices import (
    JUDGED_COLUMNS,
    DeviceLists,
    in_doubt,
    judge_devices,
    without,
)
from footpath.sessionizer.staleness import Stale, find_stale, linking_gap_us
from footpath.shared.domain.clock import DAY_US
from footpath.shared.domain.shards import Shard
from footpath.shared.domain.stay_table import DEVICE_DAYS, SURVEYED_DAYS
from footpath.shared.schemas.stay_table import CatchUpSpec

# Runs of days that are longer than this, either side of the surveyed days, are rare.
_USUAL_RUN_DAYS = 7


def is_on(days: Sequence[int]) -> pl.Expr:
    """Return whether a row's `day` is one of these. The range lets polars skip whole files."""
    day = pl.col("day")
    return day.is_between(min(days, default=0), max(days, default=0)) & day.is_in(days)


def _is_among(column: str, values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(values.implode())


def _differing_devices(first: pl.DataFrame, second: pl.DataFrame) -> pl.Series:
    """Return the devices of the rows that only one of the frames has. Neither has a row twice."""
    both = pl.concat([first, second])
    return (both.filter(both.is_unique()) if first.height and second.height else both)["device"]


@dataclass
class Comparison:
    """The comparison for one shard of the visitors."""

    spec: CatchUpSpec
    shard: Shard
    # The table's DEVICE_DAYS, and the new SURVEYED_DAYS.
    table: pl.LazyFrame
    survey: pl.LazyFrame
    old_lists: DeviceLists
    lists: DeviceLists

    def find_stale(self) -> Stale:
        reclassified = self._reclassified_devices()
        visitors = self._visitors_of(pl.concat([self._resurveyed_devices(), reclassified]))
        left_out_as, rejudged = self._judge(self._devices_of(visitors))
        read_whole = self._visitors_of(pl.concat([reclassified, rejudged]))

        # Everyone else's days can have changed only near the surveyed ones.
        days = self.spec.surveyed_days or [0]
        link_days = linking_gap_us(self.spec.inputs.settings) // DAY_US + 3
        inner = (days[0] - _USUAL_RUN_DAYS, days[-1] + _USUAL_RUN_DAYS)
        is_near = pl.col("day").is_between(inner[0] - link_days, inner[1] + link_days)
        stale = self._compare(visitors, is_near, read_whole, left_out_as)
        at_an_edge = stale.days.filter(
            ~pl.col("day").is_between(*inner), ~_is_among("visitor", read_whole)
        )
        if at_an_edge.is_empty():
            return stale
        return self._compare(
            visitors, is_near, pl.concat([read_whole, at_an_edge["visitor"]]), left_out_as
        )

    @cached_property
    def _may_be_ours(self) -> pl.Expr:
        """True for the devices that are, or were, those of this shard's visitors."""
        if self.shard.of == 1:
            return pl.lit(True)
        owners = pl.concat([self.old_lists.ties, self.lists.ties])
        return self.shard.has("device") | _is_among(
            "device", owners.filter(self.shard.has("visitor"))["device"]
        )

    @cached_property
    def _surveyed(self) -> pl.DataFrame:
        return self.survey.filter(self._may_be_ours).collect()

    def _resurveyed_devices(self) -> pl.Series:
        """Return the devices whose sightings on the surveyed days have changed."""
        columns = ["device", "login", "day", "content"]
        before = self.table.filter(is_on(self.spec.surveyed_days), self._may_be_ours).select(
            columns
        )
        return _differing_devices(before.collect(), self._surveyed.select(columns))

    def _reclassified_devices(self) -> pl.Series:
        """Return the devices that are newly tied or ignored, or have a day newly stray or not."""
        devices = [self.lists.ignored.clear().alias("device")]
        if self.old_lists is not self.lists:
            ignored = (
                self.old_lists.ignored.to_frame("device"),
                self.lists.ignored.to_frame("device"),
            )
            devices += [
                _differing_devices(self.old_lists.ties, self.lists.ties),
                _differing_devices(*ignored),
            ]
        if days := sorted(set(self.spec.stray_days) ^ set(self.spec.old.stray_days)):
            devices.append(self.table.filter(is_on(days)).select("device").collect()["device"])
        return pl.concat(devices)

    def _visitors_of(self, devices: pl.Series) -> pl.Series:
        """Return this shard's visitors who have, or had, any of the devices."""
        devices = devices.unique()
        visitors = pl.concat([self.old_lists.visitors_of(devices), self.lists.visitors_of(devices)])
        return visitors.unique().to_frame("visitor").filter(self.shard.has("visitor"))["visitor"]

    def _devices_of(self, visitors: pl.Series) -> pl.Series:
        """Return the devices that are or were theirs. A device with no tie is its own visitor."""
        return pl.concat(
            [visitors, self.old_lists.devices_of(visitors), self.lists.devices_of(visitors)]
        )

    def _judge(self, devices: pl.Series) -> tuple[pl.Expr, pl.Series]:
        """Return an expression for `left_out_as`, and the devices whose other days it changes."""
        settings = self.spec.inputs.settings
        # A customer's own pseudonym is no device, and looking for it would only take time.
        devices = without(devices, self.lists.listed["visitor"])
        is_in_doubt = _is_among("device", in_doubt(devices, self.lists, settings))
        earlier = self.table.filter(is_in_doubt, ~is_on(self.spec.surveyed_days))
        known = earlier.select(*JUDGED_COLUMNS, "left_out_as").collect()
        history = pl.concat(
            [
                known.select(JUDGED_COLUMNS),
                self._surveyed.filter(is_in_doubt).select(JUDGED_COLUMNS),
            ]
        )
        left_out_as = judge_devices(history, self.lists, self.spec.stray_days, settings)
        return left_out_as, known.filter(pl.col("left_out_as").ne_missing(left_out_as))["device"]

    def _compare(
        self, visitors: pl.Series, is_near: pl.Expr, read_whole: pl.Series, left_out_as: pl.Expr
    ) -> Stale:
        """Compare the visitors' near days, and all the days of those in `read_whole`."""
        is_theirs = _is_among("device", self._devices_of(visitors))
        old = self.table.filter(is_theirs, is_near).collect()
        if len(read_whole):
            far = self.table.filter(_is_among("device", self._devices_of(read_whole)), ~is_near)
            old = pl.concat([old, far.collect()])
        unsurveyed = old.filter(~is_on(self.spec.surveyed_days)).select(SURVEYED_DAYS.names())
        new = pl.concat([unsurveyed, self._surveyed.filter(is_theirs)])
        new = new.with_columns(visitor=self.lists.visitors_of_rows(new), left_out_as=left_out_as)
        is_ours = _is_among("visitor", visitors)
        return find_stale(
            old.filter(is_ours), new.cast(DEVICE_DAYS).filter(is_ours), self.spec.inputs.settings
        )
