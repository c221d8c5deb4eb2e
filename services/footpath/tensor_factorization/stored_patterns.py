"""A venue's patterns as they are stored: applying them to visitors, and handing their ids on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from footpath.shared.tasks.stored_models import PatternFacts
from footpath.tensor_factorization.cells import normalised
from footpath.tensor_factorization.factorization import fit_mixes
from footpath.tensor_factorization.reproduction import Shapes, likeness
from footpath.tensor_factorization.tensor import hours_stayed
from footpath.tensor_factorization.visit_model import VisitModel
from footpath.tensor_factorization.visits import Visits

# Patterns of two jobs are the same one if the cosine of their place x hour weights is over this.
_LEAST_LIKENESS = 0.7
# A pattern has divided if several new ones are most like it, each by over the first of these, and
# none is the same by over the second.
_LEAST_FOR_A_PART, _UNCHANGED = 0.4, 0.95


@dataclass
class Patterns:
    facts: PatternFacts
    # How each pattern's time is shared out: (place, pattern) and (hour, pattern).
    places: np.ndarray
    times: np.ndarray
    # The arrays of a `VisitModel`, unless the patterns came from factorising a tensor.
    visit_places: np.ndarray | None = None
    visit_hours: np.ndarray | None = None

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def mixes(self, stays: pl.DataFrame, visitors: int, zone: str) -> np.ndarray:
        """Return (visitor, pattern) shares of time. Each depends on that visitor's stays alone."""
        if stays.is_empty() or not self.facts.names:
            return np.zeros((visitors, len(self.facts.names)))
        if self.visit_places is None or self.visit_hours is None:
            x = hours_stayed(stays, visitors, len(self.places), zone)
            return fit_mixes(x, self.places, self.times)
        visits = Visits.of(stays, len(self.places), zone)
        chances = VisitModel(self.visit_places, self.visit_hours).chances(visits)
        return normalised(visits.hours_by_visitor(chances, visitors).T).T

    def successors(
        self, named: list[str], shapes: Shapes, place_names: list[str]
    ) -> tuple[dict[int, int], dict[int, list[int]]]:
        """Match new patterns with these. The first new ones are `named`.

        Return {new position: position here} for those that are the same, as is one with the same
        name however it changed. Also return {position here: new positions} for those that divided.
        """
        row = {name: position for position, name in enumerate(self.facts.place_names)}
        padded = np.vstack([self.places, np.zeros(len(self.facts.names))])
        own = Shapes(padded[[row.get(name, -1) for name in place_names]], self.times)
        alike = likeness(shapes, own)
        for new, name in enumerate(named):
            if name in self.facts.names[: self.facts.named]:
                alike[new, self.facts.names.index(name)] = len(named) + len(alike)
        pairs = zip(*linear_sum_assignment(-alike * (alike > _LEAST_LIKENESS)), strict=True)
        same = {int(new): int(old) for new, old in pairs if alike[new, old] > _LEAST_LIKENESS}
        divided = {}
        for old, likenesses in enumerate(alike.T):
            is_part = (alike.argmax(axis=1) == old) & (likenesses > _LEAST_FOR_A_PART)
            parts = [new for new in np.flatnonzero(is_part).tolist() if same.get(new, old) == old]
            if len(parts) > 1 and likenesses.max() < _UNCHANGED:
                divided[old] = parts
        return {new: old for new, old in same.items() if old not in divided}, divided
