"""Choosing the number of patterns.

Another pattern always fits better, if only by cutting a habit into its earlier and later hours.
A real one says something lasting about people: it helps to predict their other visits.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.poisson import Fit, fold_in, normalised, search
from footpath.tensor_factorization.priors import Masks

MAX_CHOSEN = 12
_JUDGES = 5000
_LEAST_RETURNING = 100
# Log-likelihood an hour that a further pattern must add: to other visits, or to the same ones.
_GAIN_ACROSS_VISITS, _GAIN_WITHIN_VISITS = 0.012, 0.12
# The part of someone's next visit that is taken to follow everyone's habits, not their own.
_SHRINKAGE = 0.3


def choose_rank(cells: Cells, masks: Masks, seed: int, visits: tuple[Cells, Cells] | None) -> int:
    """Patterns are fitted to some visitors and judged on others."""
    seen = np.random.default_rng(seed).permutation(np.flatnonzero(cells.sizes))
    least, count = max(masks.count, 1), min(len(seen) // 2, _JUDGES)
    if count < 3:
        return least
    judges, others = np.sort(seen[:count]), cells.of_visitors(np.sort(seen[count:]))

    @cache
    def fitted(rank: int) -> Fit:
        return search(others, rank, masks, seed)

    returning = judges[(visits[0].sizes * visits[1].sizes)[judges] > 0] if visits else judges[:0]
    if visits and len(returning) >= _LEAST_RETURNING:
        a, b = (half.of_visitors(returning) for half in visits)

        def across(rank: int) -> float:
            fit = fitted(rank)
            return (_likelihood(fit, a, b, _SHRINKAGE) + _likelihood(fit, b, a, _SHRINKAGE)) / 2

        if (rank := _climb(across, least, _GAIN_ACROSS_VISITS)) > 1:
            return rank
    whole = cells.of_visitors(judges)
    return _climb(
        lambda rank: _likelihood(fitted(rank), whole, whole, 0), least, _GAIN_WITHIN_VISITS
    )


def _climb(score: Callable[[int], float], least: int, gain: float) -> int:
    best, best_score, rank = least, score(least), least
    while (rank := rank + 1) <= min(best + 2, max(MAX_CHOSEN, least + 4)):
        if (found := score(rank)) > best_score + gain * (rank - best):
            best, best_score = rank, found
    return best


def _likelihood(fit: Fit, known: Cells, wanted: Cells, shrinkage: float) -> float:
    """Of the `wanted` cells, an hour, given each visitor's mix in the `known` ones."""
    t, v = (normalised(factor + 0.02 / len(factor)) for factor in (fit.t, fit.v))
    mixes = normalised(fold_in(known, t, v, 10).u.T).T
    mixes = (1 - shrinkage) * mixes + shrinkage * normalised(fit.u.sum(axis=0))
    return float(np.average(np.log(wanted.predicted(mixes, t, v)), weights=wanted.value))
