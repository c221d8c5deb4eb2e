"""Readable names for patterns, and the matching that lets a name last from one job to the next."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from footpath.shared.domain.places import Places

# Patterns of two jobs are the same one if the cosine of their place x hour weights is over this.
_MIN_MATCH_COSINE = 0.7
_MIN_SHARE_IN_HOURS = 0.7


def describe(by_place: np.ndarray, by_hour: np.ndarray, places: Places) -> str:
    """Return a name such as "Catering, 12-14h" from a pattern's weights by place and by hour.

    Both arrays sum to one. The name gives the main category, then a close second or a dominant
    place, then the shortest range of hours that holds 70% of the pattern.
    """
    by_category = np.bincount(places.category_of_place, by_place)
    first, *others = np.argsort(-by_category, kind="stable")
    where = places.categories[first]
    if others and by_category[others[0]] > 0.6 * by_category[first]:
        where += f" and {places.categories[others[0]]}"
    elif by_place.max() > 0.6 and not places.names[by_place.argmax()].startswith(where):
        where += f" ({places.names[by_place.argmax()]})"
    # The day is repeated so that a range may cross midnight.
    cumulative = np.r_[0, np.tile(by_hour, 2).cumsum()]
    for length in range(1, 13):
        covered = cumulative[length : length + 24] - cumulative[:24]
        if covered.max() >= _MIN_SHARE_IN_HOURS:
            start = int(covered.argmax())
            return f"{where}, {start}-{(start + length - 1) % 24 + 1}h"
    return f"{where}, all day"


def is_made_of(name: str, places: Places) -> bool:
    """Return True if a name from `describe` speaks only of these places and their categories."""
    where = name.rpartition(", ")[0]
    endings = {"", *(f" and {one}" for one in places.categories)}
    endings.update(f" ({one})" for one in places.names)
    return any(
        where.startswith(category) and where.removeprefix(category) in endings
        for category in places.categories
    )


def inherit(t: np.ndarray, v: np.ndarray, old_t: np.ndarray, old_v: np.ndarray) -> dict[int, int]:
    """Match new patterns to an earlier job's, one to one, and return {new position: old position}.

    t and old_t are (place, pattern), and v and old_v are (hour, pattern). A pattern that resembles
    no earlier one is left out.
    """

    def cosines(new: np.ndarray, old: np.ndarray) -> np.ndarray:
        lengths = np.outer(np.linalg.norm(new, axis=0), np.linalg.norm(old, axis=0))
        return new.T @ old / np.maximum(lengths, 1e-300)

    similarity = cosines(t, old_t) * cosines(v, old_v)
    pairs = zip(*linear_sum_assignment(-similarity), strict=True)
    return {int(new): int(old) for new, old in pairs if similarity[new, old] > _MIN_MATCH_COSINE}


def unused(name: str, taken: Sequence[str | None]) -> str:
    """Return `name`, or if that is taken the first free one of "name (2)", "name (3)" and so on."""
    options = (name if n == 1 else f"{name} ({n})" for n in range(1, len(taken) + 2))
    return next(option for option in options if option not in taken)
