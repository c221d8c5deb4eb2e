"""Telling a real peak or change from chance. Counts are taken to be Poisson, or more spread."""

import numpy as np

# A change or a peak must be this many standard deviations.
LEAST_DEVIATIONS = 3.5
# Two rates within this many of each other are a tie.
_TIE_DEVIATIONS = 2.5


def leaders(counts: np.ndarray, exposure: np.ndarray | None = None, spread: float = 1) -> list[int]:
    """Return the positions whose rates tie for the highest, or none if no few stand out.

    A rate is a count over its `exposure`, such as its number of days. `spread` is the counts'
    variance over their mean.
    """
    exposure = np.ones(len(counts)) if exposure is None else exposure
    used = np.flatnonzero((counts > 0) & (exposure > 0))
    if len(used) < 2:
        return []
    rate = counts[used] / exposure[used]
    variance, top = spread * rate / exposure[used], rate.argmax()
    is_tied = rate[top] - rate < _TIE_DEVIATIONS * np.sqrt(variance[top] + variance)
    others = np.delete(np.arange(len(used)), top)
    lead = rate[top] - counts[used[others]].sum() / exposure[used[others]].sum()
    stands_out = lead > LEAST_DEVIATIONS * np.sqrt(
        variance[top] + variance[others].mean() / len(others)
    )
    return used[is_tied].tolist() if stands_out and 2 * is_tied.sum() <= len(used) else []


def daily_spread(visits: np.ndarray) -> float:
    """Return the variance over the mean of days' visits, against the same weekday a week before.

    `visits` has NaN for a day with no data. A steady rise or fall does not count.
    """
    both = visits[7:] + visits[:-7]
    is_known = both > 0
    if is_known.sum() < 4:
        return 1
    later, both = visits[7:][is_known], both[is_known]
    share = later.sum() / both.sum()
    squares = (later - share * both) ** 2 / np.maximum(both * share * (1 - share), 0.25)
    return max(float(squares.sum()) / (len(squares) - 1), 1)


def deviations(now: np.ndarray, then: np.ndarray, spread: float) -> np.ndarray:
    return (now - then) / np.sqrt(spread * np.maximum(now + then, 1))
