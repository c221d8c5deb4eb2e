"""Named patterns: where and when a venue expects each, and how the data departs from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footpath.shared.errors import InputError
from footpath.tensor_factorization.cells import Cells

# A place or hour outside the prior is gained if its weight is over the first ratio times the mean
# weight inside the prior. One inside is lost if its weight is at most the second ratio times that.
_GAINED_RATIO, _LOST_RATIO = 0.25, 0.1


class Prior(NamedTuple):
    """A named pattern's expected places and hours, as positions on the tensor's axes."""

    places: Sequence[int]
    hours: Sequence[int]


class Drift(NamedTuple):
    """The places and hours that a named pattern gained or lost, compared with its prior.

    Each list holds positions on the tensor's axis, in descending order of weight.
    """

    places_gained: list[int]
    places_lost: list[int]
    hours_gained: list[int]
    hours_lost: list[int]


@dataclass(frozen=True)
class Masks:
    """The priors as boolean arrays: (place, named pattern) and (hour, named pattern)."""

    places: np.ndarray
    hours: np.ndarray

    @classmethod
    def of(cls, named: Mapping[str, Prior], shape: tuple[int, int, int]) -> Masks:
        """Check the priors against the tensor's (visitor, place, hour) shape and return masks."""
        masks = [np.zeros((size, len(named)), bool) for size in shape[1:]]
        for k, (name, prior) in enumerate(named.items()):
            for mask, positions, axis in zip(masks, prior, Prior._fields, strict=True):
                if not len(positions) or not all(0 <= p < len(mask) for p in positions):
                    raise InputError(
                        f"The pattern {name!r} needs {axis} from 0 to {len(mask) - 1}."
                    )
                mask[list(positions), k] = True
        return cls(*masks)

    @property
    def count(self) -> int:
        """Return the number of named patterns."""
        return self.places.shape[1]

    def drift(self, k: int, cells: Cells, hours: np.ndarray) -> Drift:
        """Return the drift of pattern k. `hours` is the part of each cell that falls to it.

        Places are weighed only in the prior's hours, and hours only at its places. Otherwise a
        pattern that has to stand in for others too would be said to have gained their places.
        """
        places, times = self.places[:, k], self.hours[:, k]
        by_place = np.bincount(cells.place, hours * times[cells.hour], len(places))
        by_hour = np.bincount(cells.hour, hours * places[cells.place], len(times))
        changes = []
        for inside, weight in ((places, by_place), (times, by_hour)):
            mean_inside, order = weight[inside].mean(), np.argsort(-weight, kind="stable")
            changes.append(
                order[(~inside & (weight > _GAINED_RATIO * mean_inside))[order]].tolist()
            )
            changes.append(order[(inside & (weight <= _LOST_RATIO * mean_inside))[order]].tolist())
        return Drift(*changes)
