"""The default method: non-negative CP decomposition under a Poisson loss.

The factors u, t and v are (visitor, pattern), (place, pattern) and (hour, pattern). They predict
the tensor's cell (i, j, h) as the sum over k of u[i, k] * t[j, k] * v[h, k], and are fitted by
expectation-maximisation (EM). `masks` holds the expected places and hours of the named patterns,
which come first. The other patterns are called free.

Each column of t and v sums to one, so the predictions of all cells, empty ones too, sum to the sum
of u. The loss therefore accounts for the empty cells, though only the filled ones are read.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from footpath.shared.threads import map_threads
from footpath.tensor_factorization._kernels import expectation_kernel
from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.priors import Masks

_CELLS_PER_BLOCK = 30_000
_STARTS = 6
_SPARE_PATTERNS = 3
_SAMPLE_CELLS_PER_PATTERN = 2000
_MAX_ROUNDS = 200
# EM has converged when a round moves less than this mean share of a pattern's places or hours.
_TOLERANCE = 3e-4
# How much of a named pattern may lie outside its places, and outside its hours.
_MAX_DRIFT = 1 / 3


@dataclass
class Fit:
    """The three factors, and the log-likelihood (less a constant) if the last E-step was scored."""

    u: np.ndarray
    t: np.ndarray
    v: np.ndarray
    likelihood: float = -np.inf


def normalised(factor: np.ndarray) -> np.ndarray:
    """Return `factor` with each column scaled to sum to one. A column of zeros stays so."""
    return factor / np.maximum(factor.sum(axis=0), 1e-300)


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


def _maximisation_step(totals: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Run the M-step: return the likeliest shares that keep named patterns mostly in their masks.

    `totals` and the result are (place, pattern) or (hour, pattern).
    """
    shares = normalised(totals + 1e-12)
    for k, inside in enumerate(masks.T):
        if (outside := shares[~inside, k].sum()) > _MAX_DRIFT:
            shares[:, k] *= np.where(
                inside, (1 - _MAX_DRIFT) / shares[inside, k].sum(), _MAX_DRIFT / outside
            )
    return shares


def run_em(cells: Cells, fit: Fit, masks: Masks, rounds: int, tolerance: float = 0) -> Fit:
    """Run up to `rounds` rounds of EM on `fit`, in place, and return it.

    With a `tolerance`, stop once a round moves less than that share of the mean pattern's weight.
    """
    for _ in range(rounds):
        by_place, by_hour = expectation_step(cells, fit)
        t, v = _maximisation_step(by_place, masks.places), _maximisation_step(by_hour, masks.hours)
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


def _random_start(cells: Cells, rank: int, masks: Masks, rng: np.random.Generator) -> Fit:
    """Return a start with each free pattern near a random visitor, each named one at its prior."""
    factors = []
    seed_visitors = cells.of_visitors(
        rng.choice(cells.shape[0], rank, replace=rank > cells.shape[0])
    )
    for axis, seed_axis, size, mask in (
        (cells.place, seed_visitors.place, cells.shape[1], masks.places),
        (cells.hour, seed_visitors.hour, cells.shape[2], masks.hours),
    ):
        overall = normalised(np.bincount(axis, cells.value, size))[:, None]
        seed_totals = np.zeros((size, rank))
        np.add.at(seed_totals, (seed_axis, seed_visitors.visitor), seed_visitors.value)
        factor = normalised(seed_totals) + overall * rng.uniform(0.5, 1.5, (size, rank))
        factor[:, : mask.shape[1]] = (overall + 1e-9) * (mask + 0.02)
        factors.append(normalised(factor))
    return Fit(np.ones((cells.shape[0], rank)), factors[0], factors[1])


def _weighted_entropy(totals: np.ndarray) -> np.ndarray:
    """Return the entropy of each column's shares, times the column's sum."""
    total = totals.sum(axis=0)
    return total * np.log(total + 1e-300) - (totals * np.log(totals + 1e-300)).sum(axis=0)


def _merge_most_similar(fit: Fit, named: int) -> Fit:
    """Return a fit with one pattern fewer, by merging the pair that adds the least entropy.

    The first `named` patterns are never merged with each other.
    """
    first, second = np.array(
        [(a, b) for a, b in combinations(range(fit.u.shape[1]), 2) if b >= named]
    ).T
    mass = fit.u.sum(axis=0)
    factors = [fit.u.copy(), fit.t * mass, fit.v * mass]
    loss = sum(
        _weighted_entropy(f[:, first] + f[:, second])
        - _weighted_entropy(f)[first]
        - _weighted_entropy(f)[second]
        for f in factors[1:]
    )
    pair = np.argmin(loss)
    for factor in factors:
        factor[:, first[pair]] += factor[:, second[pair]]
    u, t, v = (np.ascontiguousarray(np.delete(f, second[pair], axis=1)) for f in factors)
    return Fit(u, normalised(t), normalised(v))


def best_of_starts(cells: Cells, rank: int, masks: Masks, seed: int) -> Fit:
    """Return the likeliest of several random starts, fitted to a sample of the visitors.

    A bad local optimum splits one true pattern in two and joins two others. Starting with spare
    patterns and merging the most similar avoids that. The result's u covers only the sample.
    """
    size = max(_SAMPLE_CELLS_PER_PATTERN, 12 * cells.shape[1]) * rank
    sample = cells.sample(size, np.random.default_rng(seed))

    def attempt(start: int) -> Fit:
        rng = np.random.default_rng([seed, start])
        fit = run_em(sample, _random_start(sample, rank + _SPARE_PATTERNS, masks, rng), masks, 12)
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
