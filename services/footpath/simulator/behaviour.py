"""What people do: when they come, which stores they stop at, and for how long."""

import numpy as np
import polars as pl

from footpath.shared.domain.stays import ranks_within
from footpath.simulator.mall import AGE_SHARES, CLOSES, GENDER_SHARES, OPENS, Mall

# A stay is the time to walk in and pay, plus a log-normal time of browsing.
_SHORTEST_SECONDS = 150
_BROWSING_SPREAD = 0.5
GROUP_SHARES = np.outer(GENDER_SHARES, AGE_SHARES).ravel()


def _draw(chances: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each of `rows`, with the chances in that row."""
    ladder = (np.cumsum(chances, axis=1) + np.arange(len(chances))[:, None]).ravel()
    found = np.searchsorted(ladder, rows + rng.random(len(rows))) - rows * chances.shape[1]
    return np.clip(found, 0, chances.shape[1] - 1)


def plan_stays(
    mall: Mall, groups: np.ndarray, days: int, visits: float, rng: np.random.Generator
) -> pl.DataFrame:
    """True stays: person, visit, habit, store, and start and end in seconds from day 0."""
    people, habits = len(groups), len(mall.habits)
    count = np.minimum(1 + rng.poisson(rng.gamma(3, (visits - 1) / 3, people)), days)
    person = np.repeat(np.arange(people), count)
    # Each visit falls in its own stretch of the period, so that nobody comes twice at once.
    nth, of = ranks_within(count), count[person]
    day = rng.integers(nth * days // of, (nth + 1) * days // of)
    habit = _draw(rng.dirichlet(np.full(habits, 0.25), people), person, rng)
    hour = np.clip(rng.normal(*mall.arrival_hour[habit].T), OPENS + 0.02, CLOSES - 1)

    visit = np.repeat(np.arange(len(person)), 1 + rng.poisson(mall.stops[habit] - 1))
    chances = mall.choice.reshape(-1, len(mall.stores))
    store = _draw(chances, habit[visit] * len(GROUP_SHARES) + groups[person[visit]], rng)
    moved = np.r_[True, (store[1:] != store[:-1]) | (visit[1:] != visit[:-1])]
    visit, store = visit[moved], store[moved]

    browsing = rng.lognormal(mall.log_minutes[groups[person[visit]], store], _BROWSING_SPREAD)
    dwell = _SHORTEST_SECONDS + 60 * browsing
    stays = pl.DataFrame(
        {
            "person": person[visit],
            "visit": visit,
            "habit": habit[visit],
            "store": store,
            "midnight": day[visit] * 86_400,
            "arrival": hour[visit] * 3600,
            "dwell": dwell,
            "walk": rng.uniform(15, 75, len(visit)),
        }
    )
    elapsed = (pl.col("dwell") + pl.col("walk")).cum_sum().over("visit") - pl.col("walk")
    end = pl.col("midnight") + pl.col("arrival") + elapsed
    stays = stays.with_columns(start=end - pl.col("dwell"), end=end)
    before_closing = pl.col("end") + pl.col("walk") < pl.col("midnight") + CLOSES * 3600
    return stays.filter(before_closing).drop("midnight", "arrival", "dwell")


def posterior(mall: Mall, stays: pl.DataFrame, people: int) -> np.ndarray:
    """(person, group): the chance of each group, given true stays, habits and tastes.

    No model that sees only sightings can expect to score better.
    """
    habit, store, visit = (stays[name].to_numpy() for name in ("habit", "store", "visit"))
    browsing = ((stays["end"] - stays["start"]).to_numpy() - _SHORTEST_SECONDS) / 60
    evidence = np.log(mall.choice[habit, :, store])
    follows = np.r_[False, visit[1:] == visit[:-1]]
    evidence[follows] -= np.log1p(-mall.choice[habit, :, np.roll(store, 1)][follows])
    evidence -= (
        (np.log(browsing)[:, None] - mall.log_minutes.T[store]) / _BROWSING_SPREAD
    ) ** 2 / 2
    total = np.tile(np.log(GROUP_SHARES), (people, 1))
    np.add.at(total, stays["person"].to_numpy(), evidence)
    chances = np.exp(total - total.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)
