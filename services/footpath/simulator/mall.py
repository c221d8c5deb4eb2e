"""The simulated mall: its stores, the patterns that bring visitors to them, and who likes what.

A group is a gender and an age band, numbered as gender * len(AGES) + age. The patterns planted here
are what the tensor factorisation should recover; the simulator's interface calls them `habits`.
"""

from dataclasses import dataclass

import numpy as np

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
# Each pattern has the mean and the standard deviation of its hour of arrival, the mean number of
# stops in a visit, and the weights of the categories that it favours.
_PATTERNS: dict[str, tuple[float, float, float, dict[str, float]]] = {
    "lunch": (12.4, 0.6, 2.2, {"Catering": 8, "Cafes": 2}),
    "fashion": (15.3, 1.3, 4.5, {"Clothing": 6, "Beauty": 3, "Sports": 1}),
    "errands": (10.8, 0.7, 3.5, {"Groceries": 5, "Services": 3, "Home": 1.5}),
    "night out": (19.3, 0.7, 2.4, {"Entertainment": 6, "Catering": 3}),
    "hobbies": (17.6, 1.0, 3.5, {"Electronics": 5, "Sports": 3, "Books": 2}),
    "coffee": (16.0, 0.7, 2.5, {"Cafes": 6, "Books": 3}),
    "furnishing": (13.7, 1.0, 3.5, {"Home": 7, "Electronics": 1.5}),
}
MAX_PATTERNS = len(_PATTERNS)


@dataclass(frozen=True)
class Mall:
    """A mall's fixed parameters. Its stores stand in a ring, in order, each with one sensor."""

    stores: list[str]
    categories: list[str]  # (store,)
    habits: list[str]  # (pattern,): the names of the planted patterns
    arrival_hour: np.ndarray  # (pattern, 2): the mean and the standard deviation
    stops: np.ndarray  # (pattern,): the mean number of stops in a visit
    choice: np.ndarray  # (pattern, group, store): the probability that a stop is at the store
    log_minutes: np.ndarray  # (group, store): the mean of the log of a stay's browsing minutes

    @property
    def sensors(self) -> list[str]:
        """Return the name of each store's sensor."""
        return [f"ap-{index + 1:03d}" for index in range(len(self.stores))]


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
        [[pattern[3].get(name, 0.04) for name in names] for pattern in planted]
    )
    appeal = rng.lognormal(0, 0.5, stores) * rng.lognormal(0, 0.3, (habits, stores))
    choice = (category_weight[:, category] * appeal)[:, None, :] * np.exp(log_preference)
    number = [int((category[: index + 1] == k).sum()) for index, k in enumerate(category)]
    return Mall(
        stores=[f"{names[k]} {n}" for k, n in zip(category, number, strict=True)],
        categories=[names[k] for k in category],
        habits=list(_PATTERNS)[:habits],
        arrival_hour=np.array([pattern[:2] for pattern in planted]),
        stops=np.array([pattern[2] for pattern in planted]),
        choice=choice / choice.sum(axis=2, keepdims=True),
        log_minutes=np.log(minutes) + rng.normal(0, 0.15, stores) + 0.25 * log_preference,
    )
