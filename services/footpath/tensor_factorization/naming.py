"""Names for patterns, made from what sets each apart from the others now."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from footpath.shared.domain.places import Places

_TIMES_OF_DAY = {
    "mornings": range(5, 12),
    "lunchtime": range(11, 15),
    "afternoons": range(13, 18),
    "evenings": range(17, 23),
    "nights": [22, 23, *range(5)],
}
# An earlier name is kept if it would be given with thresholds this much lower or higher.
_SLACKS = (1.0, 0.8, 1.25)


@dataclass
class Namer:
    """Each column of `by_place`, `by_hour` and `by_weekday` is a pattern's, and sums to one."""

    by_place: np.ndarray
    by_hour: np.ndarray
    by_weekday: np.ndarray
    places: Places

    def names(self, named: Sequence[str], earlier: dict[int, str]) -> list[str]:
        """Return the settings' names, and then the others'. `earlier` has the last job's."""
        free = range(len(named), self.by_place.shape[1])
        fitting = {k: [self._describe(k, slack) for slack in _SLACKS] for k in free}
        wanted = {k: earlier[k] if earlier.get(k) in fitting[k] else fitting[k][0] for k in free}
        names = list(named)
        for k, name in wanted.items():
            if [*named, *wanted.values()].count(name) > 1:
                name = f"{self._where(k, 1)}, {_main_hours(self.by_hour[:, k])}"
            options = (name if n == 1 else f"{name} ({n})" for n in range(1, len(names) + 2))
            names.append(next(option for option in options if option not in names))
        return names

    def _describe(self, k: int, slack: float) -> str:
        """Return a name such as "Catering, weekday lunchtime"."""
        when = " ".join(filter(None, [self._days(k, slack), self._time_of_day(k, slack)]))
        when += "s" if when in ("weekday", "weekend") else ""
        return ", ".join(filter(None, [self._where(k, slack), when]))

    def _where(self, k: int, slack: float) -> str:
        """Name the categories in which it most exceeds the others, or else the places."""
        by_place, places = _excess(self.by_place, k), self.places
        if by_place.max() < 0.02:
            by_place = self.by_place[:, k]
        by_category = np.bincount(places.category_of_place, by_place)
        gains = by_place.clip(0)
        if by_category.max() < 0.3 * slack * gains.sum():
            return _leading(places.names, by_place, slack)
        if gains.max() > 0.7 * slack * gains.sum():
            return places.names[gains.argmax()]
        return _leading(places.categories, by_category, slack)

    def _time_of_day(self, k: int, slack: float) -> str | None:
        excess, own = _excess(self.by_hour, k), self.by_hour[:, k]
        name, hours = max(_TIMES_OF_DAY.items(), key=lambda item: excess[item[1]].sum())
        return (
            name if excess[hours].sum() > 0.2 * slack and own[hours].sum() > 0.5 * slack else None
        )

    def _days(self, k: int, slack: float) -> str | None:
        own, excess = self.by_weekday[5:, k].sum(), _excess(self.by_weekday, k)[5:].sum()
        if self.by_weekday.shape[1] > 1 and excess > 0.15 * slack and own > 0.45 * slack:
            return "weekend"
        return "weekday" if excess < -0.15 * slack and own * slack < 0.15 else None


def _excess(shares: np.ndarray, k: int) -> np.ndarray:
    """Return a pattern's shares, less the other patterns' mean shares."""
    return shares[:, k] - np.delete(shares, k, axis=1).sum(axis=1) / max(shares.shape[1] - 1, 1)


def _leading(names: Sequence[str], weights: np.ndarray, slack: float) -> str:
    """Return the name with the most weight, and a close second. Of two, the order is fixed."""
    first, *others = np.argsort(-weights, kind="stable")
    if others and weights[others[0]] > 0.6 * slack * weights[first]:
        return " and ".join(names[position] for position in sorted([first, others[0]]))
    return names[first]


def _main_hours(by_hour: np.ndarray) -> str:
    """Return the shortest range of hours that holds 70% of a pattern, such as "12-14h"."""
    # The day is repeated so that a range may cross midnight.
    cumulative = np.r_[0, np.tile(by_hour, 2).cumsum()]
    for length in range(1, 13):
        covered = cumulative[length : length + 24] - cumulative[:24]
        if covered.max() >= 0.7:
            start = int(covered.argmax())
            return f"{start}-{(start + length - 1) % 24 + 1}h"
    return "all day"
