"""Building the default model's (visitor, feature) matrix. None of it comes from labels.

Features come in blocks, such as "minutes by place". `feature_families` computes every column that
a block could have. This module chooses the columns worth keeping and joins the blocks side by side.
The linear model learns a scale for each block, so one that says nothing of an attribute costs
little. `zone` is always the IANA name of the venue's time zone.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from footpath.attribute_classifier import feature_families as families
from footpath.attribute_classifier.columns import with_columns
from footpath.attribute_classifier.feature_blocks import BLOCKS
from footpath.shared.domain.places import Places
from footpath.shared.tasks.samples import Sample

_MIN_VISITORS_PER_COLUMN = 2


@dataclass
class Visitors:
    """A batch of `count` visitors, with their stays and what the other services found of them."""

    count: int
    # Sorted by visitor and time: row (the visitor's position), visit, place, start_us, end_us.
    stays: pl.DataFrame
    # (visitor, pattern): each pattern's share of the visitor's time.
    mixes: np.ndarray
    # (visitor, landmark): the mean similarity, from 0 to 1, of their paths to each landmark path.
    likeness: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Visitors:
        """Return the visitors of a sample that was read with its mixes and likeness."""
        return cls(sample.visitors.height, sample.stays, **sample.arrays)


@dataclass
class Space:
    """The feature space: what is stored so that new visitors get the same features."""

    # By the block's name: the numbers of the columns that are kept, in ascending order.
    columns: dict[str, np.ndarray]
    # (2, place): the mean and the standard deviation of log(1 + a stay's minutes).
    usual_dwell: np.ndarray

    @property
    def blocks(self) -> np.ndarray:
        """Return the name of each feature's block."""
        return np.repeat(list(self.columns), [len(kept) for kept in self.columns.values()])


def fit_space(visitors: Visitors, places: Places, zone: str) -> tuple[Space, sparse.csr_array]:
    """Return the space learned from these visitors, and their (visitor, feature) matrix in it."""
    space, matrices = Space({}, _usual_dwell(visitors.stays, len(places.items))), []
    for name, matrix in _all_blocks(visitors, places, zone, space.usual_dwell):
        columns, filled = np.unique(matrix.indices, return_counts=True)
        best = np.argsort(-filled, kind="stable")[: BLOCKS[name].max_columns]
        space.columns[name] = np.sort(columns[best[filled[best] >= _MIN_VISITORS_PER_COLUMN]])
        matrices.append(with_columns(matrix, space.columns[name]))
    return space, sparse.hstack(matrices, format="csr")


def features(visitors: Visitors, places: Places, zone: str, space: Space) -> sparse.csr_array:
    """Return the float32 (visitor, feature) matrix of these visitors in a fitted space."""
    blocks = _all_blocks(visitors, places, zone, space.usual_dwell)
    # A stored space has only the blocks that there were when it was fitted.
    kept = [
        with_columns(matrix, space.columns[name])
        for name, matrix in blocks
        if name in space.columns
    ]
    return sparse.hstack(kept, format="csr")


def stays_by_place(visitors: Visitors, places: Places) -> sparse.csr_array:
    """Return the (visitor, place) counts of stays."""
    coordinates = tuple(visitors.stays[name].to_numpy() for name in ("row", "place"))
    return sparse.csr_array(
        (np.ones(visitors.stays.height), coordinates), (visitors.count, len(places.items))
    )


def _usual_dwell(stays: pl.DataFrame, places: int) -> np.ndarray:
    """Return (2, place): the mean and the standard deviation of log(1 + a stay's minutes).

    Each place gets one extra stay of the venue's average, so that an empty one has figures too.
    """
    place, dwell = stays["place"].to_numpy(), families.log_minutes(stays)
    count = np.bincount(place, minlength=places) + 1
    mean = (np.bincount(place, dwell, places) + dwell.mean()) / count
    squares = np.square(dwell - mean[place])
    variance = (np.bincount(place, squares, places) + squares.mean()) / count
    return np.stack([mean, np.sqrt(variance + 1e-3)])


def _all_blocks(
    visitors: Visitors, places: Places, zone: str, usual_dwell: np.ndarray
) -> families.NamedMatrices:
    """Yield the blocks one at a time, to save memory. Stored weights rely on this order."""
    stays = families.StayArrays(visitors.stays, visitors.count, places, zone, usual_dwell)
    for level, location in (("place", stays.place), ("category", stays.category)):
        yield from families.location_features(stays, level, location)
        yield from families.pair_features(stays, level, location)
    yield from families.time_features(stays, visitors.stays, zone)
    yield from families.occasion_features(stays)
    yield from families.first_and_last_features(stays)
    yield from families.category_mean_features(stays)
    yield from families.summary_features(stays)
    yield from families.pattern_and_path_features(stays, visitors.mixes, visitors.likeness)
