"""Starting points for expectation-maximisation, which may settle in a bad local optimum.

A bad optimum splits one true pattern in two and joins two others. So a start has spare patterns,
and the most similar are then merged. t and v are (place, pattern) and (hour, pattern).
"""

from itertools import combinations

import numpy as np

from footpath.tensor_factorization.cells import Cells, normalised
from footpath.tensor_factorization.priors import Masks

SPARE_PATTERNS = 3


def random_start(
    cells: Cells, rank: int, masks: Masks, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return t and v with each free pattern near a random visitor, each named one at its prior."""
    factors = []
    seeds = cells.of_visitors(rng.choice(cells.shape[0], rank, replace=rank > cells.shape[0]))
    for axis, seed_axis, size, mask in (
        (cells.place, seeds.place, cells.shape[1], masks.places),
        (cells.hour, seeds.hour, cells.shape[2], masks.hours),
    ):
        overall = normalised(np.bincount(axis, cells.value, size))[:, None]
        seed_totals = np.zeros((size, rank))
        np.add.at(seed_totals, (seed_axis, seeds.visitor), seeds.value)
        factor = normalised(seed_totals) + overall * rng.uniform(0.5, 1.5, (size, rank))
        factor[:, : mask.shape[1]] = (overall + 1e-9) * (mask + 0.02)
        factors.append(normalised(factor))
    return factors[0], factors[1]


def most_similar_pair(by_place: np.ndarray, by_hour: np.ndarray, named: int) -> tuple[int, int]:
    """Return the two patterns whose totals gain the least entropy by being merged.

    The first `named` patterns are never merged with each other.
    """
    pairs = [(a, b) for a, b in combinations(range(by_place.shape[1]), 2) if b >= named]
    first, second = np.array(pairs).T
    loss = 0.0
    for totals in (by_place, by_hour):
        apart = _weighted_entropy(totals)
        loss += (
            _weighted_entropy(totals[:, first] + totals[:, second]) - apart[first] - apart[second]
        )
    return pairs[np.argmin(loss)]


def merged(totals: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    """Return the totals with the pair's second column added to its first."""
    kept = np.ascontiguousarray(np.delete(totals, pair[1], axis=1))
    kept[:, pair[0]] += totals[:, pair[1]]
    return kept


def _weighted_entropy(totals: np.ndarray) -> np.ndarray:
    """Return the entropy of each column's shares, times the column's sum."""
    total = totals.sum(axis=0)
    return total * np.log(total + 1e-300) - (totals * np.log(totals + 1e-300)).sum(axis=0)
