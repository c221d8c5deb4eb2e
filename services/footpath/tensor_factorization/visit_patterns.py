"""Finding the patterns of a venue's visits: how many there are, and how well each holds."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from footpath.tensor_factorization.dependence import has_structure
from footpath.tensor_factorization.priors import Masks
from footpath.tensor_factorization.reproduction import (
    Search,
    Shapes,
    alike_pairs,
    cosines,
    shows_loyalty,
)
from footpath.tensor_factorization.visit_model import VisitModel, fit_visits, time_shares
from footpath.tensor_factorization.visits import Visits

# The number of patterns is chosen on this many visits at most.
_MOST_VISITS = 12_000
_QUICK_STARTS, FINAL_STARTS = 4, 8
# More patterns must explain this many times as much of real visits as they do of shuffled ones.
_LEAST_GAIN_RATIO = 1.15
# A pattern is cut in two by the hour only if each side has this share of its visits.
_LEAST_SIDE = 0.15


class Found(NamedTuple):
    model: VisitModel
    # Each pattern's cosine between random halves of the visitors.
    agreement: np.ndarray


class _Cut(NamedTuple):
    """A pattern, known by its places, that is two: before this hour, and from it on."""

    places: np.ndarray
    hour: int


@dataclass
class VisitPatterns:
    """Finds patterns in some visits. `draws` has a random 64-bit number for each visitor."""

    visits: Visits
    draws: np.ndarray
    masks: Masks

    def __post_init__(self) -> None:
        # A visitor's draw depends only on their own stays, so most stay on their side of a split.
        share = min(_MOST_VISITS / len(self.visits.visitor), 1)
        is_sampled = (self.draws >> np.uint64(32)) % 2**16 < share * 2**16
        is_sampled[self.visits.visitor[0]] |= not is_sampled[self.visits.visitor].any()
        self._sample = self.visits.of_visitors(is_sampled)
        self._members = np.unique(self._sample.visitor)
        self._fit_half, self._fit_sample = cache(self._half_model), cache(self._sample_model)

    def choose_count(self, last_count: int = 0) -> int:
        """Return the number of patterns that differ in their places. It is 1 if none do."""
        if not has_structure(self._sample):
            return max(self.masks.count, 1)
        shuffled = self._sample.shuffled()
        by_chance = cache(lambda count: self._quick_fit(shuffled, count).likelihood(shuffled))

        def is_better(count: int, than: int) -> bool:
            # Stays' lengths alone make clusters, such as visits spent mostly at one place, and
            # those show up again in any half. They show up in shuffled visits too.
            model, sample = self._fit_sample(count), self._sample
            if than > 1:
                gain = model.likelihood(sample) - self._fit_sample(than).likelihood(sample)
                ratio = 1 if count == last_count else _LEAST_GAIN_RATIO
                if gain <= ratio * max(by_chance(count) - by_chance(than), 0.01):
                    return False
            return not alike_pairs(self._shapes(sample, model).places, self.masks.count)

        return self._search([]).choose_count(is_better, last_count)

    def fit(self, count: int, seed: int, may_cut: bool) -> Found:
        """Fit this many patterns. With `may_cut`, one whose people keep to an hour becomes two."""
        model = fit_visits(self.visits, count, self.masks, seed, FINAL_STARTS)
        cuts = self._cuts(model) if may_cut else []
        model = _with_cuts(model, cuts)
        return Found(model, self._search(cuts).agreement_of(self._shapes(self.visits, model)))

    def _search(self, cuts: list[_Cut]) -> Search:
        def fit(is_chosen: np.ndarray, count: int) -> Shapes:
            half, model = self._fit_half(is_chosen.tobytes(), count - len(cuts))
            return self._shapes(half, _with_cuts(model, cuts))

        return Search(self.draws[self._members], fit, self.masks.count)

    def _half_model(self, is_chosen: bytes, count: int) -> tuple[Visits, VisitModel]:
        in_half = np.zeros(len(self.draws), bool)
        in_half[self._members] = np.frombuffer(is_chosen, bool)
        half = self._sample.of_visitors(in_half)
        return half, self._quick_fit(half, count)

    def _sample_model(self, count: int) -> VisitModel:
        return self._quick_fit(self._sample, count)

    def _quick_fit(self, visits: Visits, count: int) -> VisitModel:
        # The seed plays no part in how many patterns there are.
        return fit_visits(visits, count, self.masks, 0, _QUICK_STARTS)

    def _shapes(self, visits: Visits, model: VisitModel) -> Shapes:
        return Shapes(*time_shares(visits, model.chances(visits), self.masks))

    def _cuts(self, model: VisitModel) -> list[_Cut]:
        """Return the free patterns whose people keep to its earlier or its later hours."""
        main, found = model.chances(self.visits).argmax(axis=1), []
        for k in range(self.masks.count, model.t.shape[1]):
            visitor, hour = self.visits.visitor[main == k], self.visits.starting_hour[main == k]
            # Each returning visitor's first two visits of this pattern.
            is_second = np.diff(visitor, prepend=-1) == 0
            second = np.flatnonzero(is_second & ~np.roll(is_second, 1))
            cut = _best_cut(hour)
            if cut and shows_loyalty(1.0 * (hour[second - 1] < cut), 1.0 * (hour[second] < cut)):
                found.append(_Cut(model.t[:, [k]], cut))
        return found


def _best_cut(hours: np.ndarray) -> int | None:
    """Return the hour that best divides starting hours into an earlier and a later group."""
    counts = np.bincount(hours, minlength=24) / max(len(hours), 1)
    share, moment = counts.cumsum()[:-1], (counts * np.arange(24)).cumsum()
    is_even = (share >= _LEAST_SIDE) & (share <= 1 - _LEAST_SIDE)
    if not is_even.any():
        return None
    # This is the variance between the groups, as in Otsu's method. In a gap, the middle is taken.
    between = (moment[-1] * share - moment[:-1]) ** 2 / np.where(
        is_even, share * (1 - share), np.inf
    )
    return int(np.median(np.flatnonzero(np.isclose(between, between.max())))) + 1


def _with_cuts(model: VisitModel, cuts: list[_Cut]) -> VisitModel:
    t, v = model.t, model.v.copy()
    for cut in cuts:
        k, is_later = cosines(cut.places, model.t).argmax(), np.arange(24) >= cut.hour
        t, v = np.c_[t, t[:, k]], np.c_[v, v[:, k] * np.where(is_later, 1, 1e-6)]
        v[is_later, k] *= 1e-6
    return VisitModel(np.ascontiguousarray(t), np.ascontiguousarray(v))
