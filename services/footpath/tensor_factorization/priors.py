"""Named patterns: where and when each is expected, and how the data departs from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footpath.shared.errors import InputError
from footpath.tensor_factorization.cells import Cells

# As shares of the mean weight of the places, or hours, in the prior.
_GAINED, _LOST = 0.25, 0.1


class Prior(NamedTuple):
    """Positions on the tensor's second and third axes."""

    places: Sequence[int]
    hours: Sequence[int]


class Drift(NamedTuple):
    """Positions, the weightiest first."""

    places_gained: list[int]
    places_lost: list[int]
    hours_gained: list[int]
    hours_lost: list[int]


@dataclass(frozen=True)
class Masks:
    """(place, named pattern) and (hour, named pattern), as booleans."""

    places: np.ndarray
    hours: np.ndarray

    @classmethod
    def of(cls, named: Mapping[str, Prior], shape: tuple[int, int, int]) -> "Masks":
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
        return self.places.shape[1]

    def drift(self, k: int, cells: Cells, hours: np.ndarray) -> Drift:
        """`hours` is the part of each cell that falls to pattern k.

        Places are weighed in the prior's hours and hours at its places, so that a pattern which
        has to stand in for other habits too is not said to have gained them.
        """
        places, times = self.places[:, k], self.hours[:, k]
        by_place = np.bincount(cells.place, hours * times[cells.hour], len(places))
        by_hour = np.bincount(cells.hour, hours * places[cells.place], len(times))
        changes = []
        for inside, weight in ((places, by_place), (times, by_hour)):
            usual, order = weight[inside].mean(), np.argsort(-weight, kind="stable")
            changes.append(order[(~inside & (weight > _GAINED * usual))[order]].tolist())
            changes.append(order[(inside & (weight <= _LOST * usual))[order]].tolist())
        return Drift(*changes)
