"""Finding the places next to a silent sensor. They hear its phones too, and so take its stays."""

import numpy as np

from footpath.gateway.figures.silences import Heard, Silence
from footpath.gateway.stays.counting import visits_by_place
from footpath.gateway.stays.history import History

# With positions, a neighbour is on the same floor, and at most this many times as far as the
# second nearest.
_REACH = 1.3
# With or without, so are a few of those for which the data gives this many standard deviations.
_LEAST_DEVIATIONS, _MOST_FOR_A_PLACE = 2.6, 4
_NEARBY_DAYS = 14


def neighbours_of(history: History, heard: Heard, silence: Silence, silent: set[int]) -> set[int]:
    """Return the positions of the places whose figures the silence of these places may inflate."""
    rise = _rise_in_visits(
        history, range(heard.days[silence.first], heard.days[silence.last] + 1), silent
    )
    likeness = _likeness(history, heard, silence)
    evidence = np.max([rise, likeness, (rise + likeness) / np.sqrt(2)], axis=0)
    evidence[list(silent)] = 0
    likeliest = np.argsort(-evidence, kind="stable")[: _MOST_FOR_A_PLACE * len(silent)]
    from_data = likeliest[evidence[likeliest] > _LEAST_DEVIATIONS].tolist()
    return _nearest(history, silent).union(from_data) - silent


def _nearest(history: History, silent: set[int]) -> set[int]:
    items, found = history.places.items, set()
    positions = np.array([(place.x, place.y) for place in items], float)
    for place in silent:
        distance = np.linalg.norm(positions - positions[place], axis=1)
        distance[
            [place, *(n for n, one in enumerate(items) if one.floor != items[place].floor)]
        ] = np.nan
        if len(known := np.sort(distance[np.isfinite(distance)])):
            found.update(np.flatnonzero(distance <= _REACH * known[:2].max()).tolist())
    return found


def _rise_in_visits(history: History, days: range, silent: set[int]) -> np.ndarray:
    """Return how far each place's share of the visits rose on these days, in deviations."""

    def visits(start: int, stop: int) -> np.ndarray:
        counts = visits_by_place(history, range(start, stop))
        counts[list(silent)] = 0
        return counts

    stop = min(days.stop, days.start + _NEARBY_DAYS)
    during = visits(days.start, stop)
    around = visits(days.start - _NEARBY_DAYS, days.start) + visits(
        days.stop, days.stop + _NEARBY_DAYS
    )
    both, share = during + around, during.sum() / max(during.sum() + around.sum(), 1)
    deviations = (during - share * both) / np.sqrt(np.maximum(both * share * (1 - share), 1))
    # In a busy venue any small shift is beyond chance, so it is set against the other places'.
    return deviations / max(1.5 * np.median(np.abs(deviations)), 1)


def _likeness(history: History, heard: Heard, silence: Silence) -> np.ndarray:
    """Return how closely each place's busy days follow the silent sensors', in deviations."""
    residuals = heard.residuals()
    own = residuals[silence.rows].sum(axis=0)
    residuals = residuals * (own != 0)
    lengths = np.linalg.norm(residuals, axis=1) * np.linalg.norm(own)
    correlation = (residuals @ own / np.maximum(lengths, 1e-9)).clip(-0.99, 0.99)
    days = min(int(np.count_nonzero(own)), 2 * _NEARBY_DAYS)
    by_place = np.zeros(len(history.places.items) + 1)
    np.maximum.at(
        by_place, heard.place[:, silence.first], np.arctanh(correlation) * np.sqrt(max(days - 3, 0))
    )
    return by_place[:-1]
