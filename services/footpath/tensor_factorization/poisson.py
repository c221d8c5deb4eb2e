"""The default method: non-negative CP under a Poisson loss, by expectation-maximisation.

With each pattern's places and hours summing to one, the predictions of all cells, empty ones too,
sum to the sum of u. So absence counts, though only the filled cells are touched.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from footpath.shared.threads import map_threads
from footpath.tensor_factorization._kernels import share_out
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.priors import Masks

_CELLS_A_BLOCK = 30_000
_STARTS = 6
_SPARE_PATTERNS = 3
_SAMPLE_CELLS_A_PATTERN = 2000
_MAX_ROUNDS = 200
# The mean share of a pattern's places or hours that may still move in a round.
_SETTLED = 3e-4
# How much of a named pattern may lie outside its places, and outside its hours.
_MAX_DRIFT = 1 / 3


@dataclass
class Fit:
    u: np.ndarray
    t: np.ndarray
    v: np.ndarray
    likelihood: float = -np.inf


def normalised(factor: np.ndarray) -> np.ndarray:
    return factor / np.maximum(factor.sum(axis=0), 1e-300)


def sweep(cells: Cells, fit: Fit, rounds: int = 1, score: bool = False) -> tuple[np.ndarray, ...]:
    """Update `fit.u`, and return each pattern's hours by place and by hour of the day."""
    # The blocks do not depend on the number of threads, so neither do the sums.
    count = min(len(cells.value) // _CELLS_A_BLOCK, 16) // 2 * 2 or 1
    edges = [len(fit.u) * block // count for block in range(count + 1)]

    def run(block: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
        low, high = block
        where = (cells.offsets[low : high + 1], cells.place, cells.hour, cells.value)
        return share_out(*where, fit.u[low:high], fit.t, fit.v, rounds, score)

    sums: Iterable[Any] = map(sum, zip(*map_threads(run, pairwise(edges)), strict=True))
    by_place, by_hour, fit.likelihood = sums
    return by_place, by_hour


def _kept_near(hours: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The likeliest shares that keep each named pattern mostly within its mask."""
    shares = normalised(hours + 1e-12)
    for k, inside in enumerate(masks.T):
        if (outside := shares[~inside, k].sum()) > _MAX_DRIFT:
            shares[:, k] *= np.where(
                inside, (1 - _MAX_DRIFT) / shares[inside, k].sum(), _MAX_DRIFT / outside
            )
    return shares


def improve(cells: Cells, fit: Fit, masks: Masks, rounds: int, settled: float = 0) -> Fit:
    for _ in range(rounds):
        by_place, by_hour = sweep(cells, fit)
        t, v = _kept_near(by_place, masks.places), _kept_near(by_hour, masks.hours)
        done = (
            settled and max(abs(t - fit.t).sum(), abs(v - fit.v).sum()) < 2 * settled * t.shape[1]
        )
        fit.t, fit.v = t, v
        if done:
            break
    return fit


def fold_in(cells: Cells, t: np.ndarray, v: np.ndarray, rounds: int) -> Fit:
    """Fit each visitor, on their own, to fixed patterns."""
    fit = Fit(
        np.ones((cells.shape[0], t.shape[1])), np.ascontiguousarray(t), np.ascontiguousarray(v)
    )
    sweep(cells, fit, rounds)
    return fit


def _random_start(cells: Cells, rank: int, masks: Masks, rng: np.random.Generator) -> Fit:
    """Each free pattern starts near one visitor, and each named one at its prior."""
    factors = []
    founders = cells.of_visitors(rng.choice(cells.shape[0], rank, replace=rank > cells.shape[0]))
    for axis, own, size, named in (
        (cells.place, founders.place, cells.shape[1], masks.places),
        (cells.hour, founders.hour, cells.shape[2], masks.hours),
    ):
        usual = normalised(np.bincount(axis, cells.value, size))[:, None]
        near = np.zeros((size, rank))
        np.add.at(near, (own, founders.visitor), founders.value)
        factor = normalised(near) + usual * rng.uniform(0.5, 1.5, (size, rank))
        factor[:, : named.shape[1]] = (usual + 1e-9) * (named + 0.02)
        factors.append(normalised(factor))
    return Fit(np.ones((cells.shape[0], rank)), factors[0], factors[1])


def _entropy(hours: np.ndarray) -> np.ndarray:
    """Of each column, times its sum."""
    total = hours.sum(axis=0)
    return total * np.log(total + 1e-300) - (hours * np.log(hours + 1e-300)).sum(axis=0)


def _merge_nearest(fit: Fit, named: int) -> Fit:
    """Join the two patterns whose places and hours differ least. Named ones stay apart."""
    first, second = np.array(
        [(a, b) for a, b in combinations(range(fit.u.shape[1]), 2) if b >= named]
    ).T
    mass = fit.u.sum(axis=0)
    factors = [fit.u.copy(), fit.t * mass, fit.v * mass]
    loss = sum(
        _entropy(f[:, first] + f[:, second]) - _entropy(f)[first] - _entropy(f)[second]
        for f in factors[1:]
    )
    pair = np.argmin(loss)
    for factor in factors:
        factor[:, first[pair]] += factor[:, second[pair]]
    u, t, v = (np.ascontiguousarray(np.delete(f, second[pair], axis=1)) for f in factors)
    return Fit(u, normalised(t), normalised(v))


def search(cells: Cells, rank: int, masks: Masks, seed: int) -> Fit:
    """The likeliest of several starts on a sample of the visitors.

    A bad optimum gives two patterns to one habit and one to two others. Starting with spare
    patterns and merging the nearest avoids that.
    """
    size = max(_SAMPLE_CELLS_A_PATTERN, 12 * cells.shape[1]) * rank
    sample = cells.sample(size, np.random.default_rng(seed))

    def attempt(start: int) -> Fit:
        rng = np.random.default_rng([seed, start])
        fit = improve(sample, _random_start(sample, rank + _SPARE_PATTERNS, masks, rng), masks, 12)
        while fit.u.shape[1] > rank:
            fit = improve(sample, _merge_nearest(fit, masks.count), masks, 3)
        sweep(sample, improve(sample, fit, masks, 4), score=True)
        return fit

    return max(map_threads(attempt, range(_STARTS)), key=lambda fit: fit.likelihood)


def fit_all(cells: Cells, rank: int, masks: Masks, seed: int) -> Fit:
    found = search(cells, rank, masks, seed)
    # A place that the sample missed must still be open to every pattern.
    t, v = (normalised(factor + 0.01 / len(factor)) for factor in (found.t, found.v))
    return improve(cells, fold_in(cells, t, v, 2), masks, _MAX_ROUNDS, _SETTLED)
