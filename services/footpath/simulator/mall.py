"""The mall: its stores, the habits that bring people to them, and who likes what."""

from dataclasses import dataclass

import numpy as np

OPENS, CLOSES = 10, 22
GENDERS = ("female", "male")
GENDER_SHARES = np.array([0.56, 0.44])
AGES = ("18-29", "30-49", "50+")
AGE_SHARES = np.array([0.3, 0.42, 0.28])

# category: (typical minutes, pull on women against men, pull on the old against the young)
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
# habit: (usual hour of arrival, its spread, stops in a visit, what it is for)
_HABITS: dict[str, tuple[float, float, float, dict[str, float]]] = {
    "lunch": (12.4, 0.6, 2.2, {"Catering": 8, "Cafes": 2}),
    "fashion": (15.3, 1.3, 4.5, {"Clothing": 6, "Beauty": 3, "Sports": 1}),
    "errands": (10.8, 0.7, 3.5, {"Groceries": 5, "Services": 3, "Home": 1.5}),
    "night out": (19.3, 0.7, 2.4, {"Entertainment": 6, "Catering": 3}),
    "hobbies": (17.6, 1.0, 3.5, {"Electronics": 5, "Sports": 3, "Books": 2}),
    "coffee": (16.0, 0.7, 2.5, {"Cafes": 6, "Books": 3}),
    "furnishing": (13.7, 1.0, 3.5, {"Home": 7, "Electronics": 1.5}),
}
MAX_HABITS = len(_HABITS)


@dataclass(frozen=True)
class Mall:
    """Stores stand in a ring, in order, each with one sensor. A group is a gender and an age."""

    stores: list[str]
    categories: list[str]
    habits: list[str]
    arrival_hour: np.ndarray  # (habit, [mean, spread])
    stops: np.ndarray  # (habit,)
    choice: np.ndarray  # (habit, group, store): the chance that a stop is at the store
    log_minutes: np.ndarray  # (group, store): the mean of the log of a stay's browsing time

    @property
    def sensors(self) -> list[str]:
        return [f"ap-{index + 1:03d}" for index in range(len(self.stores))]


def build_mall(stores: int, habits: int, rng: np.random.Generator) -> Mall:
    names = list(_CATEGORIES)
    kind = rng.permutation(np.arange(stores) % len(names))
    minutes, for_women, for_old = np.array(list(_CATEGORIES.values()))[kind].T
    planted = list(_HABITS.values())[:habits]

    # Each store has a crowd of its own within its category's.
    woman = np.repeat([0.5, -0.5], len(AGES))[:, None]
    old = np.tile([-1.0, 0.0, 1.0], len(GENDERS))[:, None]
    liking = woman * (for_women + rng.normal(0, 0.6, stores))
    liking += old * (0.6 * for_old + rng.normal(0, 0.25, stores))

    purpose = np.array([[habit[3].get(name, 0.04) for name in names] for habit in planted])
    appeal = rng.lognormal(0, 0.5, stores) * rng.lognormal(0, 0.3, (habits, stores))
    choice = (purpose[:, kind] * appeal)[:, None, :] * np.exp(liking)
    number = [int((kind[: index + 1] == k).sum()) for index, k in enumerate(kind)]
    return Mall(
        stores=[f"{names[k]} {n}" for k, n in zip(kind, number, strict=True)],
        categories=[names[k] for k in kind],
        habits=list(_HABITS)[:habits],
        arrival_hour=np.array([habit[:2] for habit in planted]),
        stops=np.array([habit[2] for habit in planted]),
        choice=choice / choice.sum(axis=2, keepdims=True),
        log_minutes=np.log(minutes) + rng.normal(0, 0.15, stores) + 0.25 * liking,
    )
