"""The formulas of the default model's features, with a function for each family.

Each family yields blocks as (name, matrix). A matrix has a row for each visitor, and a column's
number encodes what it counts: a place, an hour, a pair of categories. Stored models refer to these
names and numbers, so neither may change. Times of day are on the venue's clock, and "log" means
log(1 + x). A visitor's row depends only on that visitor's own data and on `usual_dwell`.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from footpath.shared.domain.clock import DAY_US, HOUR_US, MINUTE_US, wall_clock_us
from footpath.shared.domain.places import Places
from footpath.shared.domain.stays import split_by_hour

NamedMatrices = Iterator[tuple[str, sparse.csr_array]]
# Unused columns of a sparse matrix cost nothing, so every block is wide enough for any encoding.
_BLOCK_WIDTH = 2**40
_OCCASION_HOURS = {
    "category that hour": 1,
    "category that afternoon": 6,
    "category that day": 24,
    "category that week": 168,
}


def log_minutes(stays: pl.DataFrame) -> np.ndarray:
    """Return log(1 + length in minutes) for each stay."""
    return np.log1p((stays["end_us"] - stays["start_us"]).to_numpy() / MINUTE_US)


class StayArrays:
    """The arrays that the families share. Each has an entry a stay, unless a comment says not.

    `stays` is sorted by visitor and time, and its `row` is the visitor's position. `usual_dwell` is
    (2, place): the mean and the standard deviation of a stay's log minutes.
    """

    def __init__(
        self, stays: pl.DataFrame, visitors: int, places: Places, zone: str, usual_dwell: np.ndarray
    ) -> None:
        row, place, visit, start_us, end_us = (
            stays[name].to_numpy().astype(np.int64)
            for name in ("row", "place", "visit", "start_us", "end_us")
        )
        self.visitors, self.row, self.place = visitors, row, place
        self.category = places.category_of_place[place].astype(np.int64)
        # A pair (a, b), where b is a place or a category, has the column a * pair_stride + b.
        self.pair_stride = max(len(places.items), 24)

        self.local_start_us = wall_clock_us(start_us, zone)
        self.arrival_hour = self.local_start_us % DAY_US / HOUR_US
        self.minutes = (end_us - start_us) / MINUTE_US
        self.starts_visit = (np.diff(row, prepend=-1) != 0) | (np.diff(visit, prepend=-1) != 0)
        self.ends_visit = np.roll(self.starts_visit, -1)
        # A walk is the gap before a stay, within a visit.
        walk_minutes = np.maximum(start_us - np.roll(end_us, 1), 0) / MINUTE_US
        self.log_walk_minutes = np.where(self.starts_visit, 0, np.log1p(walk_minutes))
        z_score = (log_minutes(stays) - usual_dwell[0, place]) / usual_dwell[1, place]
        self.dwell_z_score = np.clip(z_score, -3, 3)

        # These three have an entry a visitor.
        self.stay_count = np.bincount(row, minlength=visitors)
        self.visit_count = np.bincount(row[self.starts_visit], minlength=visitors)
        # Evidence adds up over stays, but not without end for someone who comes every day.
        self.damping = 1 / np.sqrt(1 + self.stay_count / 20)

    def sum_by(
        self,
        column: np.ndarray,
        value: np.ndarray | float = 1.0,
        chosen: np.ndarray | slice = slice(None),
    ) -> sparse.csr_array:
        """Return (visitor, column) sums of `value`, which by default count the stays.

        `chosen` selects stays, by a mask or by position. `column` and `value` cover only those.
        """
        entries = (np.broadcast_to(value, len(column)), (self.row[chosen], column))
        return sparse.csr_array(entries, (self.visitors, _BLOCK_WIDTH))

    def log_count_by(self, column: np.ndarray, mask: np.ndarray) -> sparse.csr_array:
        """Return (visitor, column) log counts of the stays for which `mask` is True."""
        return self.sum_by(column[mask], chosen=mask).log1p()

    def total(self, value: np.ndarray, mask: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return each visitor's sum of `value` over their stays, or over those in `mask`."""
        return np.bincount(self.row[mask], value[mask], self.visitors)


def location_features(stays: StayArrays, level: str, location: np.ndarray) -> NamedMatrices:
    """Yield how often and how long each visitor stayed at each location.

    `level` is "place" or "category", and `location` holds that of each stay.
    """
    damping, z_score = stays.damping[stays.row], stays.dwell_z_score
    yield f"stays by {level}", stays.sum_by(location, damping)
    yield f"share by {level}", stays.sum_by(location, 1 / stays.stay_count[stays.row]).sqrt()
    yield f"seen by {level}", stays.sum_by(location).sign()
    yield f"minutes by {level}", stays.sum_by(location, stays.minutes).log1p()
    yield f"long stays by {level}", stays.sum_by(location, z_score * damping)
    # People choose a place more often, and stay there longer, for the same reason.
    yield f"interest by {level}", stays.sum_by(location, (1 + z_score / 2) * damping)
    # A quick look says little however quick it is, so only the time beyond one counts here.
    yield f"lingering by {level}", stays.sum_by(location, np.maximum(z_score + 0.5, 0) * damping)


def pair_features(stays: StayArrays, level: str, location: np.ndarray) -> NamedMatrices:
    """Yield log counts of moves within a visit, and of arrivals by location and 3-hour period."""
    move = np.roll(location, 1) * stays.pair_stride + location
    yield f"{level} and next", stays.log_count_by(move, ~stays.starts_visit)
    period = (stays.arrival_hour // 3).astype(int)
    yield f"{level} and arrival", stays.sum_by(location * 8 + period).log1p()


def time_features(stays: StayArrays, frame: pl.DataFrame, zone: str) -> NamedMatrices:
    """Yield log hours stayed and log arrivals by time of day, and log visits by weekday.

    `frame` holds the stays from which `stays` was made.
    """
    stay, hour, length_us = (column.to_numpy() for column in split_by_hour(frame, zone).drop("day"))
    length_hours = length_us / HOUR_US
    yield "hours", stays.sum_by(hour, length_hours, stay).log1p()
    category_and_period = stays.category[stay] * 12 + hour // 2
    yield "category and hour", stays.sum_by(category_and_period, length_hours, stay).log1p()
    yield "arrivals by hour", stays.sum_by(stays.arrival_hour.astype(int)).log1p()
    # Day 0 is a Thursday, as 1 January 1970 was.
    yield "weekdays", stays.log_count_by(stays.local_start_us // DAY_US % 7, stays.starts_visit)


def occasion_features(stays: StayArrays) -> NamedMatrices:
    """Yield in which calendar periods each visitor came. Periods are counted from 1970.

    People who come at the same moment tend to be alike: companions, a coach party, an event.
    """
    share = 1 / stays.stay_count[stays.row]
    for name, hours in _OCCASION_HOURS.items():
        period = stays.local_start_us // (hours * HOUR_US)
        yield name, stays.sum_by(period * stays.pair_stride + stays.category, share).sqrt()
    yield "that hour", stays.log_count_by(stays.local_start_us // HOUR_US, stays.starts_visit)


def first_and_last_features(stays: StayArrays) -> NamedMatrices:
    """Yield log counts of the visits that began, and that ended, in each category."""
    yield "first category", stays.log_count_by(stays.category, stays.starts_visit)
    yield "last category", stays.log_count_by(stays.category, stays.ends_visit)


def category_mean_features(stays: StayArrays) -> NamedMatrices:
    """Yield the means over a visitor's stays in each category of four measures of time."""
    counts = stays.sum_by(stays.category).data
    for name, value in (
        ("arrival by category", stays.arrival_hour),
        ("departure by category", stays.arrival_hour + stays.minutes / 60),
        ("dwell by category", stays.minutes),
        ("walk by category", stays.log_walk_minutes),
    ):
        means = stays.sum_by(stays.category, value)
        # Sums of zero stay stored, so the two matrices' entries line up.
        means.data /= counts
        yield name, means


def summary_features(stays: StayArrays) -> NamedMatrices:
    """Yield ten figures that sum up a visitor's stays, and their mean date in days since 1970."""
    per_stay, per_visit = 1 / np.maximum(stays.stay_count, 1), 1 / np.maximum(stays.visit_count, 1)
    distinct_places = np.diff(stays.sum_by(stays.place).indptr)
    walks = np.maximum(stays.stay_count - stays.visit_count, 1)
    departure_hour = stays.arrival_hour + stays.minutes / 60
    summary = [
        np.log1p(stays.stay_count),
        np.log1p(stays.visit_count),
        np.log1p(distinct_places),
        np.log1p(stays.total(stays.minutes)),
        stays.total(stays.dwell_z_score) * per_stay,
        stays.total(stays.log_walk_minutes) / walks,
        np.log1p(stays.total(np.expm1(stays.log_walk_minutes)) * per_visit),
        # Hours of the day are divided by 4 to bring them near the scale of the logs.
        stays.total(stays.arrival_hour, stays.starts_visit) * per_visit / 4,
        stays.total(stays.arrival_hour, stays.ends_visit) * per_visit / 4,
        stays.total(departure_hour, stays.ends_visit) * per_visit / 4,
    ]
    # This stored name has nothing to do with the patterns of the tensor factorisation.
    yield "habits", sparse.csr_array(np.column_stack(summary))
    mean_day = stays.total(stays.local_start_us / DAY_US) * per_stay
    yield "dates", sparse.csr_array(mean_day[:, None])


def pattern_and_path_features(
    stays: StayArrays, mixes: np.ndarray, likeness: np.ndarray
) -> NamedMatrices:
    """Yield the (visitor, pattern) `mixes` and the (visitor, landmark path) `likeness`.

    The mixes are given twice, the second time weighted by how many stays support them.
    """
    weighted = mixes * (stays.stay_count * stays.damping)[:, None] / 3
    yield "patterns", sparse.csr_array(np.c_[mixes, weighted].round(3))
    yield "paths", sparse.csr_array(likeness)
