"""The default model of a venue's patterns, in which each visit follows one pattern.

Most shoppers come once, and one visit falls within an hour or two. A model that weighs the hour by
every minute stayed therefore gains most by cutting the day into slots. Here a visit's starting hour
counts once, and its places count by their shares of its time. The fit is by
expectation-maximisation (EM). `masks` holds the places and hours of the named patterns.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from footpath.shared.threads import map_threads
from footpath.tensor_factorization._kernels import assign_visits, likeliest_shares
from footpath.tensor_factorization.cells import Cells, normalised
from footpath.tensor_factorization.priors import Masks
from footpath.tensor_factorization.starts import (
    SPARE_PATTERNS,
    merged,
    most_similar_pair,
    random_start,
)
from footpath.tensor_factorization.visits import Visits

# Each pattern starts with this many stays, and visits, spread as the whole venue's are.
_PRIOR_STAYS, _PRIOR_VISITS = 5, 30
_SAMPLE_CELLS_PER_START = 1000
_CELLS_PER_BLOCK = 30_000
# EM has converged when a round adds less than this to a visit's mean log-likelihood.
_TOLERANCE, _MAX_ROUNDS = 3e-5, 200
# A pattern with this many visits has its hours half smoothed when they are described.
_VISITS_FOR_EXACT_HOURS = 150


@dataclass
class VisitModel:
    """Chances of each (place, pattern) and of each starting (hour, pattern).

    A column of `t` sums to one. A column of `v` sums to the pattern's share of all visits.
    """

    t: np.ndarray
    v: np.ndarray

    def chances(self, visits: Visits) -> np.ndarray:
        """Return (visit, pattern): the probability that each visit follows each pattern."""
        return _expectation_step(visits.evidence, self).chances

    def likelihood(self, visits: Visits) -> float:
        """Return the visits' mean log-likelihood."""
        return _expectation_step(visits.evidence, self).likelihood / len(visits.visitor)


@dataclass
class _Expectation:
    chances: np.ndarray
    by_place: np.ndarray
    by_hour: np.ndarray
    likelihood: float


def _expectation_step(cells: Cells, model: VisitModel) -> _Expectation:
    count = cells.shape[0]
    chances = np.empty((count, model.t.shape[1]))
    log_t, log_v = np.log(model.t), np.log(model.v)

    def run(block: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
        low, high = block
        arrays = (cells.offsets[low : high + 1], cells.place, cells.hour, cells.value)
        return assign_visits(*arrays, log_t, log_v, chances[low:high])

    # The blocks do not depend on the number of threads, so neither do the sums.
    blocks = min(len(cells.value) // _CELLS_PER_BLOCK, 16) // 2 * 2
    if not blocks:
        return _Expectation(chances, *run((0, count)))
    edges = [count * block // blocks for block in range(blocks + 1)]
    by_place, by_hour, likelihood = zip(*map_threads(run, pairwise(edges)), strict=True)
    return _Expectation(chances, np.sum(by_place, 0), np.sum(by_hour, 0), sum(likelihood))


class _Fitter:
    """Runs EM on some visits."""

    def __init__(self, cells: Cells, masks: Masks) -> None:
        self._cells, self._masks = cells, masks
        by_place = np.bincount(cells.place, cells.value, cells.shape[1])
        by_hour = np.bincount(cells.hour[cells.offsets[:-1]], minlength=24)
        self._place_prior = _PRIOR_STAYS * normalised(by_place + 0.1)[:, None]
        self._hour_prior = _PRIOR_VISITS * normalised(by_hour + 0.1)[:, None]

    def _likeliest(self, by_place: np.ndarray, by_hour: np.ndarray) -> VisitModel:
        t = likeliest_shares(by_place + self._place_prior, self._masks.places)
        v = likeliest_shares(by_hour + self._hour_prior, self._masks.hours)
        return VisitModel(t, v * normalised(by_hour.sum(axis=0) + 1))

    def run(self, model: VisitModel, rounds: int) -> tuple[VisitModel, _Expectation]:
        """Return the model after up to `rounds` rounds, and the last round's expectation."""
        before = -np.inf
        for _ in range(rounds):
            found = _expectation_step(self._cells, model)
            model = self._likeliest(found.by_place, found.by_hour)
            if abs(found.likelihood - before) < _TOLERANCE * self._cells.shape[0]:
                break
            before = found.likelihood
        return model, found

    def attempt(self, count: int, rng: np.random.Generator) -> tuple[VisitModel, _Expectation]:
        """Return the fit from one random start."""
        t, v = random_start(self._cells, count + SPARE_PATTERNS, self._masks, rng)
        model, found = self.run(VisitModel(t + 1e-9, v + 1e-9), 10)
        while model.t.shape[1] > count:
            pair = most_similar_pair(found.by_place, found.by_hour, self._masks.count)
            model = self._likeliest(merged(found.by_place, pair), merged(found.by_hour, pair))
            model, found = self.run(model, 3)
        return self.run(model, 10)


def fit_visits(visits: Visits, count: int, masks: Masks, seed: int, starts: int = 6) -> VisitModel:
    """Return the likeliest of some starts on a sample, fitted to all visits until it settles."""
    cells = visits.evidence
    size = max(_SAMPLE_CELLS_PER_START * starts, 6 * cells.shape[1] * count)
    sample = _Fitter(cells.sample(size, np.random.default_rng(seed)), masks)
    attempts = map_threads(
        lambda start: sample.attempt(count, np.random.default_rng([seed, start])), range(starts)
    )
    best, _ = max(attempts, key=lambda attempt: attempt[1].likelihood)
    return _Fitter(cells, masks).run(best, _MAX_ROUNDS)[0]


def time_shares(visits: Visits, chances: np.ndarray, masks: Masks) -> tuple[np.ndarray, np.ndarray]:
    """Return how each pattern's time is shared out: (place, pattern) and (hour, pattern)."""
    by_place, by_hour = visits.time.margins(chances)
    rough = _VISITS_FOR_EXACT_HOURS / (_VISITS_FOR_EXACT_HOURS + chances.sum(axis=0))
    smooth = (np.roll(by_hour, 1, axis=0) + by_hour + np.roll(by_hour, -1, axis=0)) / 3
    by_hour = (1 - rough) * by_hour + rough * smooth * by_hour.any(axis=1)[:, None]
    return likeliest_shares(by_place, masks.places), likeliest_shares(by_hour, masks.hours)
