"""Whether a venue's visits have any structure that patterns could describe.

Visits to places drawn at random still fall into clusters, such as those spent mostly at the busiest
place, and any half of the visitors shows the same ones. What they lack is dependence: neither the
hour nor one place says anything about the next place.
"""

import numpy as np
from scipy.sparse import coo_array

from footpath.shared.domain.stays import starts_run
from footpath.tensor_factorization.visits import Visits

# Places are judged one by one up to this many. The quieter ones are counted together.
_MOST_PLACES = 30
# Dependence must exceed chance by this many standard deviations, and by this many nats a visit.
_LEAST_DEVIATIONS, _LEAST_INFORMATION = 4, 0.02


def has_structure(visits: Visits) -> bool:
    """Return True if a visit's places depend on each other, or its first place on the hour."""
    place = visits.stays["place"].to_numpy()
    busiest_first = np.argsort(-np.bincount(place), kind="stable")
    place = np.minimum(np.argsort(busiest_first), _MOST_PLACES)[place]
    is_first = visits.stays.select(starts_run("row", "visit")).to_series().to_numpy()
    size = _MOST_PLACES + 1

    by_hour = _counts(place[is_first], visits.starting_hour // 2, (size, 12))
    moves = _counts(place[:-1][~is_first[1:]], place[1:][~is_first[1:]], (size, size))
    # A stay cannot follow one at the same place, which says nothing about patterns.
    tables = ((by_hour, np.ones_like(by_hour)), (moves, 1 - np.eye(size)))
    return any(_is_dependent(table * possible, possible) for table, possible in tables)


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return coo_array((np.ones(len(rows)), (rows, columns)), shape).toarray()


def _is_dependent(counts: np.ndarray, possible: np.ndarray) -> bool:
    """Apply Pearson's test to a table in which only the `possible` cells can be filled."""
    expected = possible.copy()
    # Iterative proportional fitting gives the counts that independence would.
    for axis in (0, 1) * 20:
        expected *= counts.sum(axis, keepdims=True) / (expected.sum(axis, keepdims=True) + 1e-300)
    is_judged = expected >= 1
    cells = is_judged.sum()
    excess = ((counts - expected)[is_judged] ** 2 / expected[is_judged]).sum() - cells
    # Pearson's statistic is about twice the information, times the number counted.
    least = max(_LEAST_DEVIATIONS * np.sqrt(2 * cells), 2 * _LEAST_INFORMATION * counts.sum())
    return bool(excess > least)
