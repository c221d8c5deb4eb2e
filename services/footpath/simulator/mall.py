"""The simulated mall: its stores, the patterns that bring visitors to them, and who likes what.

A group is a gender and an age band, numbered as gender * len(AGES) + age. The patterns planted here
are what the tensor factorisation should recover; the simulator's interface calls them `habits`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footpath.simulator.store_names import name_stores

OPENING_HOUR, CLOSING_HOUR = 10, 22
GENDERS = ("female", "male")
GENDER_SHARES = np.array([0.56, 0.44])
AGES = ("18-29", "30-49", "50+")
AGE_SHARES = np.array([0.3, 0.42, 0.28])

# Each category has its typical minutes of browsing, how much more it attracts women than men, and
# how much more it attracts the old than the young. The last two are on a log scale.
_CATEGORIES = {
    "Beauty": (6, 0.9, -0.1),
    "Books": (8, 0.0, 0.4),
    "Cafes": (12, 0.2, 0.1),
    "Catering": (18, -0.1, -0.1),
    "Clothing": (8, 0.5, -0.3),
    "Electronics": (7, -0.8, -0.3),
    "Entertainment": (25, -0.2, -0.5),
    "Groceries": (9, 0.1, 0.4),
    "Home": (7, 0.3, 0.5),
    "Services": (4, -0.1, 0.4),
    "Sports": (7, -0.6, -0.3),
}


class _Pattern(NamedTuple):
    # The mean and the standard deviation of its hour of arrival.
    hour: tuple[float, float]
    # The mean number of stops in a visit.
    stops: float
    # How much likelier it is on a Saturday or Sunday than on another day.
    weekend: float
    # The weights of the categories that it favours.
    categories: dict[str, float]


_PATTERNS = {
    "lunch": _Pattern((12.4, 0.6), 2.2, 0.4, {"Catering": 8, "Cafes": 2}),
    "fashion": _Pattern((15.3, 1.3), 4.5, 3.0, {"Clothing": 6, "Beauty": 3, "Sports": 1}),
    "errands": _Pattern((10.8, 0.7), 3.5, 1.0, {"Groceries": 5, "Services": 3, "Home": 1.5}),
    "night out": _Pattern((19.3, 0.7), 2.4, 2.0, {"Entertainment": 6, "Catering": 3}),
    "hobbies": _Pattern((17.6, 1.0), 3.5, 1.5, {"Electronics": 5, "Sports": 3, "Books": 2}),
    "coffee": _Pattern((16.0, 0.7), 2.5, 1.0, {"Cafes": 6, "Books": 3}),
    "furnishing": _Pattern((13.7, 1.0), 3.5, 3.0, {"Home": 7, "Electronics": 1.5}),
}
MAX_PATTERNS = len(_PATTERNS)
# From Monday. The week builds up to Saturday, whatever the pattern.
_WEEKLY_RHYTHM = np.array([0.85, 0.85, 0.9, 1.0, 1.2, 1.2, 0.85])
_FLOORS = ("Ground floor", "First floor", "Second floor")
_STORES_A_FLOOR, _FRONTAGE_METRES = 40, 9


@dataclass(frozen=True)
class Mall:
    """A mall's fixed parameters. Each floor's stores stand in a ring, with a sensor each."""

    stores: list[str]
    categories: list[str]  # (store,)
    floor: np.ndarray  # (store,): from 0, in rising order
    habits: list[str]  # (pattern,): the names of the planted patterns
    arrival_hour: np.ndarray  # (pattern, 2): the mean and the standard deviation
    stops: np.ndarray  # (pattern,): the mean number of stops in a visit
    weekdays: np.ndarray  # (pattern, weekday): how likely a visit is on each, from Monday
    choice: np.ndarray  # (pattern, group, store): the probability that a stop is at the store
    log_minutes: np.ndarray  # (group, store): the mean of the log of a stay's browsing minutes

    @property
    def sensors(self) -> list[str]:
        """Return the name of each store's sensor."""
        return [f"ap-{index + 1:03d}" for index in range(len(self.stores))]

    @property
    def floor_names(self) -> list[str]:
        return [_FLOORS[floor] for floor in self.floor]

    def neighbour(self, store: np.ndarray, offset: int | np.ndarray) -> np.ndarray:
        """Return the store that is `offset` doors along from each, on its floor."""
        first, size = np.searchsorted(self.floor, self.floor), np.bincount(self.floor)[self.floor]
        return first[store] + (store - first[store] + offset) % size[store]

    @property
    def positions(self) -> np.ndarray:
        """Return (store, 2): x and y in metres, round a concourse twice as long as it is wide."""
        size = np.bincount(self.floor)[self.floor]
        door = np.arange(len(size)) - np.searchsorted(self.floor, self.floor)
        # The corners, and the first again, by their distance along the ring in widths.
        along, corners = [0, 2, 3, 5, 6], ([0, 2, 2, 0, 0], [0, 0, 1, 1, 0])
        width = size.max() * _FRONTAGE_METRES / 6
        return np.stack([np.interp(6 * door / size, along, c) * width for c in corners], axis=1)


def build_mall(stores: int, habits: int, rng: np.random.Generator) -> Mall:
    """Return a random mall with `stores` stores and the first `habits` of the planted patterns."""
    names = list(_CATEGORIES)
    category = rng.permutation(np.arange(stores) % len(names))
    minutes, gender_effect, age_effect = np.array(list(_CATEGORIES.values()))[category].T
    planted = list(_PATTERNS.values())[:habits]

    # Noise makes stores of one category attract somewhat different groups.
    gender_code = np.repeat([0.5, -0.5], len(AGES))[:, None]
    age_code = np.tile([-1.0, 0.0, 1.0], len(GENDERS))[:, None]
    log_preference = gender_code * (gender_effect + rng.normal(0, 0.6, stores))
    log_preference += age_code * (0.6 * age_effect + rng.normal(0, 0.25, stores))

    category_weight = np.array(
        [[pattern.categories.get(name, 0.04) for name in names] for pattern in planted]
    )
    appeal = rng.lognormal(0, 0.5, stores) * rng.lognormal(0, 0.3, (habits, stores))
    choice = (category_weight[:, category] * appeal)[:, None, :] * np.exp(log_preference)
    categories = [names[k] for k in category]
    floors = min(-(-stores // _STORES_A_FLOOR), len(_FLOORS))
    log_minutes = np.log(minutes) + rng.normal(0, 0.15, stores) + 0.25 * log_preference
    return Mall(
        stores=name_stores(categories, rng),
        categories=categories,
        floor=np.arange(stores) * floors // stores,
        habits=list(_PATTERNS)[:habits],
        arrival_hour=np.array([pattern.hour for pattern in planted]),
        stops=np.array([pattern.stops for pattern in planted]),
        weekdays=_WEEKLY_RHYTHM * [[1] * 5 + [pattern.weekend] * 2 for pattern in planted],
        choice=choice / choice.sum(axis=2, keepdims=True),
        log_minutes=log_minutes,
    )
