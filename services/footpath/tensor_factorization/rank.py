"""Choosing the rank, which is the number of patterns, by held-out likelihood.

One more pattern always fits better, if only by cutting a true one into its earlier and later hours.
A true pattern says something lasting about visitors: it helps to predict their other visits. t and
v are the (place, pattern) and (hour, pattern) factors.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from footpath.tensor_factorization.cells import Cells
from footpath.tensor_factorization.poisson import Fit, best_of_starts, fold_in, normalised
from footpath.tensor_factorization.priors import Masks

MAX_CHOSEN_RANK = 12
_MAX_HELD_OUT = 5000
_MIN_RETURNING = 100
# A further pattern must add this log-likelihood per hour to other visits, or to the same ones.
_GAIN_ACROSS_VISITS, _GAIN_WITHIN_VISITS = 0.012, 0.12
# The part of someone's next visit that is taken to follow everyone's mix, not their own.
_SHRINKAGE = 0.3


def choose_rank(cells: Cells, masks: Masks, seed: int, visits: tuple[Cells, Cells] | None) -> int:
    """Return the rank, by fitting patterns to some visitors and scoring them on the others.

    `visits` holds the cells of each visitor's odd visits and of their even ones. If enough visitors
    have both, each half is predicted from the other. If not, or if that finds only one pattern,
    held-out visitors are scored on the cells they were fitted to, and a pattern must add more.
    """
    seen = np.random.default_rng(seed).permutation(np.flatnonzero(cells.sizes))
    min_rank, count = max(masks.count, 1), min(len(seen) // 2, _MAX_HELD_OUT)
    if count < 3:
        return min_rank
    held_out, training = np.sort(seen[:count]), cells.of_visitors(np.sort(seen[count:]))

    @cache
    def fitted(rank: int) -> Fit:
        return best_of_starts(training, rank, masks, seed)

    returning = (
        held_out[(visits[0].sizes * visits[1].sizes)[held_out] > 0] if visits else held_out[:0]
    )
    if visits and len(returning) >= _MIN_RETURNING:
        odd, even = (half.of_visitors(returning) for half in visits)

        def score_across_visits(rank: int) -> float:
            fit = fitted(rank)
            return (
                _mean_log_likelihood(fit, odd, even, _SHRINKAGE)
                + _mean_log_likelihood(fit, even, odd, _SHRINKAGE)
            ) / 2

        if (rank := _forward_search(score_across_visits, min_rank, _GAIN_ACROSS_VISITS)) > 1:
            return rank
    held_out_cells = cells.of_visitors(held_out)
    return _forward_search(
        lambda rank: _mean_log_likelihood(fitted(rank), held_out_cells, held_out_cells, 0),
        min_rank,
        _GAIN_WITHIN_VISITS,
    )


def _forward_search(score: Callable[[int], float], min_rank: int, gain: float) -> int:
    """Return the best rank from `min_rank` up. Each added pattern must raise `score` by `gain`.

    The search stops after two ranks in a row that fall short.
    """
    best, best_score, rank = min_rank, score(min_rank), min_rank
    while (rank := rank + 1) <= min(best + 2, max(MAX_CHOSEN_RANK, min_rank + 4)):
        if (found := score(rank)) > best_score + gain * (rank - best):
            best, best_score = rank, found
    return best


def _mean_log_likelihood(fit: Fit, known: Cells, scored: Cells, shrinkage: float) -> float:
    """Return the mean log-likelihood per hour of the `scored` cells.

    Each visitor's mix of patterns is fitted to their `known` cells, and then moved by the share
    `shrinkage` towards the mix of all visitors.
    """
    t, v = (normalised(factor + 0.02 / len(factor)) for factor in (fit.t, fit.v))
    mixes = normalised(fold_in(known, t, v, 10).u.T).T
    mixes = (1 - shrinkage) * mixes + shrinkage * normalised(fit.u.sum(axis=0))
    return float(np.average(np.log(scored.predicted(mixes, t, v)), weights=scored.value))
