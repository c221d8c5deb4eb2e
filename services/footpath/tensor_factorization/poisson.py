"""The default method for a bare tensor: non-negative CP decomposition under a Poisson loss.

The factors u, t and v are (visitor, pattern), (place, pattern) and (hour, pattern). They predict
the tensor's cell (i, j, h) as the sum over k of u[i, k] * t[j, k] * v[h, k], and are fitted by
expectation-maximisation (EM). `masks` holds the expected places and hours of the named patterns,
which come first. The other patterns are called free.

Each column of t and v sums to one, so the predictions of all cells, empty ones too, sum to the sum
of u. The loss therefore accounts for the empty cells, though only the filled ones are read.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from footpath.shared.threads import map_threads
from footpath.tensor_factorization._kernels import expectation_kernel, likeliest_shares
from footpath.tensor_factorization.cells import Cells, normalised
from footpath.tensor_factorization.priors import Masks
from footpath.tensor_factorization.starts import (
    SPARE_PATTERNS,
    merged,
    most_similar_pair,
    random_start,
)

_CELLS_PER_BLOCK = 30_000
_STARTS = 6
_SAMPLE_CELLS_PER_PATTERN = 2000
_MAX_ROUNDS = 200
# EM has converged when a round moves less than this mean share of a pattern's places or hours.
_TOLERANCE = 3e-4


@dataclass
class Fit:
    """The three factors, and the log-likelihood (less a constant) if the last E-step was scored."""

    u: np.ndarray
    t: np.ndarray
    v: np.ndarray
    likelihood: float = -np.inf


def expectation_step(
    cells: Cells, fit: Fit, rounds: int = 1, score: bool = False
) -> tuple[np.ndarray, ...]:
    """Update `fit.u` `rounds` times, and return the (place, pattern) and (hour, pattern) totals.

    The totals are the parts of the cells' values that fall to each pattern. This also sets
    `fit.likelihood`, which is 0 unless `score` is True.
    """
    # The blocks do not depend on the number of threads, so neither do the sums.
    block_count = min(len(cells.value) // _CELLS_PER_BLOCK, 16) // 2 * 2 or 1
    edges = [len(fit.u) * block // block_count for block in range(block_count + 1)]

    def run(block: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
        low, high = block
        arrays = (cells.offsets[low : high + 1], cells.place, cells.hour, cells.value)
        return expectation_kernel(*arrays, fit.u[low:high], fit.t, fit.v, rounds, score)

    sums: Iterable[Any] = map(sum, zip(*map_threads(run, pairwise(edges)), strict=True))
    by_place, by_hour, fit.likelihood = sums
    return by_place, by_hour


def run_em(cells: Cells, fit: Fit, masks: Masks, rounds: int, tolerance: float = 0) -> Fit:
    """Run up to `rounds` rounds of EM on `fit`, in place, and return it.

    With a `tolerance`, stop once a round moves less than that share of the mean pattern's weight.
    """
    for _ in range(rounds):
        by_place, by_hour = expectation_step(cells, fit)
        t, v = likeliest_shares(by_place, masks.places), likeliest_shares(by_hour, masks.hours)
        converged = (
            tolerance
            and max(abs(t - fit.t).sum(), abs(v - fit.v).sum()) < 2 * tolerance * t.shape[1]
        )
        fit.t, fit.v = t, v
        if converged:
            break
    return fit


def fold_in(cells: Cells, t: np.ndarray, v: np.ndarray, rounds: int) -> Fit:
    """Fit each visitor, independently of the others, to the fixed patterns t and v."""
    fit = Fit(
        np.ones((cells.shape[0], t.shape[1])), np.ascontiguousarray(t), np.ascontiguousarray(v)
    )
    expectation_step(cells, fit, rounds)
    return fit


def _merge_most_similar(fit: Fit, named: int) -> Fit:
    """Return a fit with one pattern fewer. The first `named` are never merged with each other."""
    mass = fit.u.sum(axis=0)
    t, v = fit.t * mass, fit.v * mass
    pair = most_similar_pair(t, v, named)
    return Fit(merged(fit.u, pair), normalised(merged(t, pair)), normalised(merged(v, pair)))


def best_of_starts(cells: Cells, rank: int, masks: Masks, seed: int) -> Fit:
    """Return the likeliest of several random starts, fitted to a sample of the visitors.

    The result's u covers only the sample.
    """
    size = max(_SAMPLE_CELLS_PER_PATTERN, 12 * cells.shape[1]) * rank
    sample = cells.sample(size, np.random.default_rng(seed))

    def attempt(start: int) -> Fit:
        rng = np.random.default_rng([seed, start])
        t, v = random_start(sample, rank + SPARE_PATTERNS, masks, rng)
        fit = run_em(sample, Fit(np.ones((sample.shape[0], t.shape[1])), t, v), masks, 12)
        while fit.u.shape[1] > rank:
            fit = run_em(sample, _merge_most_similar(fit, masks.count), masks, 3)
        expectation_step(sample, run_em(sample, fit, masks, 4), score=True)
        return fit

    return max(map_threads(attempt, range(_STARTS)), key=lambda fit: fit.likelihood)


def fit_poisson(cells: Cells, rank: int, masks: Masks, seed: int) -> Fit:
    """Return the factors of all visitors, refined from the best start. u is in `cells.unit`."""
    found = best_of_starts(cells, rank, masks, seed)
    # A place that the sample missed must still be open to every pattern.
    t, v = (normalised(factor + 0.01 / len(factor)) for factor in (found.t, found.v))
    return run_em(cells, fold_in(cells, t, v, 2), masks, _MAX_ROUNDS, _TOLERANCE)
