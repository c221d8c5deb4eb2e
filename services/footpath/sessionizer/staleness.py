"""Finding which of a visitor's days must have their stays found again.

A day is stale if its device-days have changed. But a stay or a visit may cross midnight, so days
are taken in runs: a visitor's days that lie so close that one can affect the next. A run with one
stale day is stale as a whole. Stays in one run never depend on another, which is why replacing
runs gives the same table as building it afresh.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from footpath.sessionizer import _day_kernels
from footpath.sessionizer._point_kernels import MOST_WIDENING_US
from footpath.sessionizer.stays import as_array
from footpath.shared.domain.clock import MINUTE_US
from footpath.shared.schemas.settings import VenueSettings

# True for a device-day whose sightings can make a stay or a pass.
IS_ACTIVE = (pl.col("kept") > 0) & pl.col("left_out_as").is_null()


@dataclass
class Stale:
    # The (visitor, day) pairs whose rows are to leave every section of the table.
    days: pl.DataFrame
    # The device-days that take their place, each with the `first_day` of its run.
    device_days: pl.DataFrame


def linking_gap_us(settings: VenueSettings) -> int:
    """Return the longest silence across which one sighting can affect another's stay or visit."""
    minutes = max(settings.stay_gap_minutes, settings.visit_gap_minutes)
    return round(minutes * MINUTE_US) + MOST_WIDENING_US


def find_stale(old: pl.DataFrame, new: pl.DataFrame, settings: VenueSettings) -> Stale:
    """Compare the DEVICE_DAYS that some visitors have in the table with those they should have."""
    both = pl.concat([old.with_columns(is_new=False), new.with_columns(is_new=True)])
    identity = both.select("visitor", "device", "login", "day", "content", "left_out_as")
    both = both.with_columns(has_changed=identity.is_unique() if old.height else True)
    # Both versions count, since a run that the change has split is stale on both sides.
    both = both.sort("visitor", "day", "first_us")
    runs = both.select(
        reach_us=pl.when(IS_ACTIVE).then("reach_us").otherwise(0),
        reach_day=pl.when(IS_ACTIVE).then(pl.max_horizontal("day", "reach_day")).otherwise("day"),
    )
    starts = _day_kernels.starts_of_runs(
        as_array(both["visitor"], np.uint64),
        as_array(both["day"], np.int64),
        as_array(both["first_us"], np.int64),
        as_array(runs["reach_us"], np.int64),
        as_array(runs["reach_day"], np.int64),
        linking_gap_us(settings),
    )
    run = starts.cumsum() - 1
    is_stale = np.bincount(run, both["has_changed"].to_numpy())[run] > 0
    stale = both.with_columns(
        first_day=both["day"].filter(starts).gather(run), last=runs["reach_day"]
    )
    stale = stale.filter(is_stale)
    days = stale.select("visitor", day=pl.int_ranges("day", pl.col("last") + 1, dtype=pl.Int32))
    return Stale(
        days.explode("day").drop_nulls().unique(),
        stale.filter("is_new").drop("is_new", "has_changed", "last"),
    )
