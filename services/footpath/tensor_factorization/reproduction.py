"""Choosing the number of patterns: the largest that shows up again in random halves of visitors.

One more pattern always fits better. A true one is found again, much the same, among other people.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from footpath.shared.threads import map_threads

MAX_CHOSEN_COUNT = 12
SPLITS = 6
# How well the worst pattern must agree between halves, in the median split. The last job's count
# needs a little less, so that a borderline pattern does not come and go. So do the first two, since
# half of a small venue says too little for more.
_LEAST_AGREEMENT, _LEAST_TO_STAY = 0.88, 0.82
# Agreement beyond these, in each of the first two splits, needs no more of them.
_CLEARLY_FAILS, _CLEARLY_HOLDS = 0.7, 0.95
# Patterns whose places have a higher cosine than this differ only in their hours.
_MOST_ALIKE_PLACES = 0.85
# Such patterns need people to keep to one of them: this correlation between their visits, less two
# standard errors.
_LEAST_LOYALTY = 0.5


class Shapes(NamedTuple):
    """Patterns as (place, pattern) and (hour, pattern) weights."""

    places: np.ndarray
    times: np.ndarray


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosine between each column of `first` and each of `second`."""
    lengths = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    return first.T @ second / np.maximum(lengths, 1e-300)


def likeness(first: Shapes, second: Shapes) -> np.ndarray:
    """Return the cosines between two sets of patterns, each taken as a place x hour table."""
    return cosines(first.places, second.places) * cosines(first.times, second.times)


@dataclass
class Search:
    """A search among some visitors, whatever the model."""

    # A random 64-bit draw for each visitor, whose bits put them in a half for each split.
    draws: np.ndarray
    # Fits a number of patterns to the visitors of a mask, of whom there is at least one.
    fit: Callable[[np.ndarray, int], Shapes]
    # How many of the first patterns are named. They are kept whatever the halves say.
    named: int = 0

    def __post_init__(self) -> None:
        self._halves = cache(self._fit_halves)

    def choose_count(self, is_better: Callable[[int, int], bool], last_count: int = 0) -> int:
        """Return the number of patterns. It is 1 if there are no distinct ones, and none named.

        `is_better` says whether a number of patterns deserves to replace a smaller one.
        """
        best = count = max(self.named, 1)
        # One number may fail only because it could split either of two patterns.
        while (count := count + 1) <= min(best + 2, max(MAX_CHOSEN_COUNT, self.named + 4)):
            least = _LEAST_TO_STAY if count in (2, last_count) else _LEAST_AGREEMENT
            if is_better(count, best) and self._holds(count, least):
                best = count
        return best

    def agreement_of(self, found: Shapes, splits: int = SPLITS) -> np.ndarray:
        """Return how well each of these patterns agrees between halves, in the median split."""
        by_split = []
        for split in range(splits):
            by_split.append(self._agreements(found.places.shape[1], split, found))
            if split and np.min(by_split) > _CLEARLY_HOLDS:
                break
        return np.median(by_split, axis=0)

    def _fit_halves(self, count: int, split: int) -> list[Shapes]:
        is_first = (self.draws >> np.uint64(8 + split)) % 2 == 1
        if is_first.all() or not is_first.any():
            return []
        return map_threads(lambda half: self.fit(half, count), [is_first, ~is_first])

    def _agreements(self, count: int, split: int, order: Shapes | None = None) -> np.ndarray:
        """Return each pattern's cosine between the halves, in the order of `order` if given."""
        if not (halves := self._halves(count, split)):
            return np.zeros(count)
        between = likeness(*halves)
        agreements = between[linear_sum_assignment(-between)]
        if order is None:
            return agreements
        return agreements[linear_sum_assignment(-likeness(order, halves[0]))[1]]

    def _holds(self, count: int, least: float) -> bool:
        worst = []
        for split in range(SPLITS):
            worst.append(self._agreements(count, split)[self.named :].min())
            if split and (min(worst) > _CLEARLY_HOLDS or max(worst) < _CLEARLY_FAILS):
                break
            if sum(agreement < least for agreement in worst) > SPLITS / 2:
                break
        return bool(np.median(worst) >= least)


def alike_pairs(places: np.ndarray, named: int) -> list[tuple[int, int]]:
    """Return the pairs of patterns, not both named, that differ only in their hours."""
    alike = cosines(places, places)
    pairs = combinations(range(len(alike)), 2)
    return [(a, b) for a, b in pairs if b >= named and alike[a, b] > _MOST_ALIKE_PLACES]


def shows_loyalty(some: np.ndarray, others: np.ndarray) -> bool:
    """Return True if people who follow one of two patterns on some visits do so on their others.

    Each array has, for the same people, the first pattern's share of the two.
    """
    if len(some) < 10 or min(np.ptp(some), np.ptp(others)) < 1e-6:
        return False
    correlation = np.corrcoef(some, others)[0, 1]
    return bool(correlation - 2 * (1 - correlation**2) / np.sqrt(len(some)) > _LEAST_LOYALTY)
