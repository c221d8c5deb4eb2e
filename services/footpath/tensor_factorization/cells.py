"""Compact storage for the filled (non-zero) cells of a visitor x place x hour tensor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from footpath.shared.domain.stays import ranks_within
from footpath.shared.errors import InputError


def normalised(factor: np.ndarray) -> np.ndarray:
    """Return `factor` with each column scaled to sum to one. A column of zeros stays so."""
    return factor / np.maximum(factor.sum(axis=0), 1e-300)


@dataclass(frozen=True)
class Cells:
    """The filled cells, sorted by visitor, then place, then hour.

    `place`, `hour` and `value` have an entry a cell, and visitor i has the cells
    `offsets[i]:offsets[i + 1]`. Values are divided by `unit`, the largest entry given, so that
    fitting does not depend on the tensor's scale.
    """

    offsets: np.ndarray
    place: np.ndarray
    hour: np.ndarray
    value: np.ndarray
    shape: tuple[int, int, int]
    unit: float

    @classmethod
    def of(cls, x: Any) -> Cells:
        """Check a dense or sparse tensor and return its cells. Duplicate entries are summed."""
        x = x if isinstance(x, coo_array) else coo_array(x)
        if x.ndim != 3:
            raise InputError(f"The tensor must be (visitor, place, hour), not of shape {x.shape}.")
        value = x.data.astype(np.float64)
        if not np.isfinite(value).all() or value.min(initial=0) < 0:
            raise InputError("The tensor must hold no negative, NaN or infinite value.")
        visitor, place, hour = x.coords
        key = (visitor.astype(np.int64) * x.shape[1] + place) * x.shape[2] + hour
        unit = value.max(initial=0) or 1.0
        value /= unit
        if (key[1:] <= key[:-1]).any() or not value.all():
            order = np.flatnonzero(value)[np.argsort(key[value > 0])]
            run_starts = np.flatnonzero(np.diff(key[order], prepend=-1))
            value = np.add.reduceat(value[order], run_starts)
            visitor, place, hour = (axis[order[run_starts]] for axis in x.coords)
        offsets = np.r_[0, np.bincount(visitor, minlength=x.shape[0]).cumsum()].astype(np.uint32)
        return cls(offsets, place.astype(np.uint32), hour.astype(np.uint32), value, x.shape, unit)

    @property
    def sizes(self) -> np.ndarray:
        """Return the number of filled cells of each visitor."""
        return np.diff(self.offsets).astype(np.int64)

    @property
    def visitor(self) -> np.ndarray:
        """Return the visitor of each cell."""
        return np.repeat(np.arange(self.shape[0], dtype=np.uint32), self.sizes)

    def of_visitors(self, chosen: np.ndarray) -> Cells:
        """Return the cells of the visitors at the positions `chosen`, renumbered from 0."""
        sizes = self.sizes[chosen]
        cells = np.repeat(self.offsets[chosen], sizes) + ranks_within(sizes)
        offsets = np.r_[0, sizes.cumsum()].astype(np.uint32)
        shape = (len(chosen), *self.shape[1:])
        return Cells(
            offsets, self.place[cells], self.hour[cells], self.value[cells], shape, self.unit
        )

    def sample(self, cells: int, rng: np.random.Generator) -> Cells:
        """Return the cells of random visitors who have about `cells` cells between them.

        At least 100 visitors are taken if there are that many. Those with no cell are left out.
        """
        seen = np.flatnonzero(self.sizes)
        wanted = max(len(seen) * cells // max(len(self.value), 1), min(len(seen), 100))
        if wanted >= len(seen):
            return self.of_visitors(seen)
        return self.of_visitors(np.sort(rng.choice(seen, wanted, replace=False)))

    def margins(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (place, pattern) and (hour, pattern) totals, given (visitor, pattern) shares."""
        offsets = self.offsets.astype(np.int64)
        by_place, by_hour = (
            csr_array((self.value, axis, offsets), (self.shape[0], size)).T @ shares
            for axis, size in ((self.place, self.shape[1]), (self.hour, self.shape[2]))
        )
        return by_place, by_hour

    def predicted(self, u: np.ndarray, t: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Return the value that the factors predict for each filled cell.

        u, t and v are (visitor, pattern), (place, pattern) and (hour, pattern).
        """
        visitor, total = self.visitor, np.zeros(len(self.value))
        for k in range(u.shape[1]):
            total += u[:, k][visitor] * t[:, k][self.place] * v[:, k][self.hour]
        return total
