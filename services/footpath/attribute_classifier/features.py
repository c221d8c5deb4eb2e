"""What the default model knows about a visitor. None of it comes from labels.

Features come in blocks, such as "minutes by place". The linear model learns a scale for each
block, so a block that tells nothing about an attribute costs little.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from footpath.attribute_classifier.columns import with_columns
from footpath.shared.domain.clock import DAY_US, HOUR_US, MINUTE_US, wall_clock_us
from footpath.shared.domain.places import Places
from footpath.shared.domain.stays import split_by_hour
from footpath.shared.tasks.samples import Sample

# A column must be filled for this many visitors. Of a block's, the most filled are kept.
_LEAST_VISITORS = 2
_COLUMNS_A_BLOCK = 2500
_COLUMNS_OF_PAIRS = 300
# The hours that an occasion lasts. Each is too rare a column for trees and networks.
_OCCASIONS = {
    "category that hour": 1,
    "category that afternoon": 6,
    "category that day": 24,
    "category that week": 168,
}
LINEAR_ONLY = (*_OCCASIONS, "that hour")
# Blocks whose sum means nothing, though trees can split on them.
TREES_ONLY = (
    "arrival by category",
    "departure by category",
    "dwell by category",
    "walk by category",
    "dates",
)


def is_plain(block: str) -> bool:
    """Whether it holds logs of counts or times, which are all on one scale."""
    return block.startswith(("minutes", "seen", "hours", "arrivals")) or " and " in block


@dataclass
class Visitors:
    """Stays, and what the pattern and path services found: (visitor, pattern or landmark)."""

    count: int
    stays: pl.DataFrame
    mixes: np.ndarray
    likeness: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Visitors":
        return cls(sample.visitors.height, sample.stays, **sample.arrays)


@dataclass
class Space:
    """The columns of each block, and the mean and spread of log minutes at each place."""

    columns: dict[str, np.ndarray]
    usual_dwell: np.ndarray

    @property
    def blocks(self) -> np.ndarray:
        """Each feature's block."""
        return np.repeat(list(self.columns), [len(kept) for kept in self.columns.values()])


def fit_space(visitors: Visitors, places: Places, zone: str) -> tuple[Space, sparse.csr_array]:
    space, matrices = Space({}, _usual_dwell(visitors.stays, len(places.items))), []
    for name, block in _blocks(visitors, places, zone, space.usual_dwell):
        keys, filled = np.unique(block.indices, return_counts=True)
        most = _COLUMNS_OF_PAIRS if " and " in name else _COLUMNS_A_BLOCK
        best = np.argsort(-filled, kind="stable")[:most]
        space.columns[name] = np.sort(keys[best[filled[best] >= _LEAST_VISITORS]])
        matrices.append(with_columns(block, space.columns[name]))
    return space, sparse.hstack(matrices, format="csr")


def features(visitors: Visitors, places: Places, zone: str, space: Space) -> sparse.csr_array:
    blocks = _blocks(visitors, places, zone, space.usual_dwell)
    return sparse.hstack(
        [with_columns(block, space.columns[name]) for name, block in blocks], format="csr"
    )


def stays_by_place(visitors: Visitors, places: Places) -> sparse.csr_array:
    where = tuple(visitors.stays[name].to_numpy() for name in ("row", "place"))
    return sparse.csr_array(
        (np.ones(visitors.stays.height), where), (visitors.count, len(places.items))
    )


def _log_minutes(stays: pl.DataFrame) -> np.ndarray:
    return np.log1p((stays["end_us"] - stays["start_us"]).to_numpy() / MINUTE_US)


def _usual_dwell(stays: pl.DataFrame, places: int) -> np.ndarray:
    place, dwell = stays["place"].to_numpy(), _log_minutes(stays)
    count = np.bincount(place, minlength=places) + 1
    mean = (np.bincount(place, dwell, places) + dwell.mean()) / count
    squares = np.square(dwell - mean[place])
    return np.stack(
        [mean, np.sqrt((np.bincount(place, squares, places) + squares.mean()) / count + 1e-3)]
    )


def _blocks(
    visitors: Visitors, places: Places, zone: str, usual_dwell: np.ndarray
) -> Iterator[tuple[str, sparse.csr_array]]:
    stays, n = visitors.stays, visitors.count
    row, place, visit, start, end = (
        stays[name].to_numpy().astype(np.int64)
        for name in ("row", "place", "visit", "start_us", "end_us")
    )
    category, width = places.category_of_place[place].astype(np.int64), max(len(places.items), 24)
    wall, minutes = wall_clock_us(start, zone), (end - start) / MINUTE_US
    clock = wall % DAY_US / HOUR_US
    first = (np.diff(row, prepend=-1) != 0) | (np.diff(visit, prepend=-1) != 0)
    last = np.roll(first, -1)
    walk = np.where(first, 0, np.log1p(np.maximum(start - np.roll(end, 1), 0) / MINUTE_US))
    count, visits = (np.bincount(r, minlength=n) for r in (row, row[first]))
    # Evidence adds up over stays, but not without end for someone who comes every day.
    damping = 1 / np.sqrt(1 + count / 20)
    unusual = np.clip((_log_minutes(stays) - usual_dwell[0, place]) / usual_dwell[1, place], -3, 3)

    def summed(
        key: np.ndarray, value: np.ndarray | float = 1.0, rows: np.ndarray = row
    ) -> sparse.csr_array:
        return sparse.csr_array((np.broadcast_to(value, len(key)), (rows, key)), (n, 2**40))

    def mean_by_category(value: np.ndarray) -> sparse.csr_array:
        total = summed(category, value)
        total.data /= summed(category).data
        return total

    for name, key in (("place", place), ("category", category)):
        yield f"stays by {name}", summed(key, damping[row])
        yield f"share by {name}", summed(key, 1 / count[row]).sqrt()
        yield f"seen by {name}", summed(key).sign()
        yield f"minutes by {name}", summed(key, minutes).log1p()
        yield f"long stays by {name}", summed(key, unusual * damping[row])
        # People choose a place more often, and stay there longer, for the same reason.
        yield f"interest by {name}", summed(key, (1 + unusual / 2) * damping[row])
        pairs = (np.roll(key, 1) * width + key)[~first]
        yield f"{name} and next", summed(pairs, rows=row[~first]).log1p()
        yield f"{name} and arrival", summed(key * 8 + (clock // 3).astype(int)).log1p()

    pieces = split_by_hour(stays, zone)
    stay, hour, length_us = (column.to_numpy() for column in pieces)
    yield "hours", summed(hour, length_us / HOUR_US, row[stay]).log1p()
    two_hours = category[stay] * 12 + hour // 2
    yield "category and hour", summed(two_hours, length_us / HOUR_US, row[stay]).log1p()
    yield "arrivals by hour", summed(clock.astype(int)).log1p()
    yield "weekdays", summed((wall // DAY_US % 7)[first], rows=row[first]).log1p()
    # People who come at the same moment tend to be alike: companions, a coach party, an event.
    for name, hours in _OCCASIONS.items():
        occasion = wall // (hours * HOUR_US)
        yield name, summed(occasion * width + category, 1 / count[row]).sqrt()
    yield "that hour", summed((wall // HOUR_US)[first], rows=row[first]).log1p()
    yield "first category", summed(category[first], rows=row[first]).log1p()
    yield "last category", summed(category[last], rows=row[last]).log1p()
    yield "arrival by category", mean_by_category(clock)
    yield "departure by category", mean_by_category(clock + minutes / 60)
    yield "dwell by category", mean_by_category(minutes)
    yield "walk by category", mean_by_category(walk)

    def total(value: np.ndarray, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(row[where], value[where], n)

    each_stay, each_visit = 1 / np.maximum(count, 1), 1 / np.maximum(visits, 1)
    habits = [
        np.log1p(count),
        np.log1p(visits),
        np.log1p(np.diff(summed(place).indptr)),
        np.log1p(total(minutes)),
        total(unusual) * each_stay,
        total(walk) / np.maximum(count - visits, 1),
        np.log1p(total(np.expm1(walk)) * each_visit),
        total(clock, first) * each_visit / 4,
        total(clock, last) * each_visit / 4,
        total(clock + minutes / 60, last) * each_visit / 4,
    ]
    yield "habits", sparse.csr_array(np.column_stack(habits))
    yield "dates", sparse.csr_array((total(wall / DAY_US) * each_stay)[:, None])
    weighed = visitors.mixes * (count * damping)[:, None] / 3
    yield "patterns", sparse.csr_array(np.c_[visitors.mixes, weighed].round(3))
    yield "paths", sparse.csr_array(visitors.likeness)
