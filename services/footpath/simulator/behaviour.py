"""What simulated visitors do: when they come, which stores they stop at, and for how long.

Each visitor belongs to a group, which is a gender and an age band, and has a mix of the mall's
patterns. A visit follows one pattern. The pattern and the group together decide its stores.
"""

import numpy as np
import polars as pl

from footpath.shared.domain.stays import ranks_within
from footpath.simulator.mall import AGE_SHARES, CLOSING_HOUR, GENDER_SHARES, OPENING_HOUR, Mall

# A stay is the time to walk in and pay, plus a log-normal time of browsing.
_SHORTEST_SECONDS = 150
_BROWSING_LOG_SD = 0.5
GROUP_SHARES = np.outer(GENDER_SHARES, AGE_SHARES).ravel()


def _draw_columns(
    probabilities: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a column for each of `rows`, with the probabilities in that row of the table."""
    # Adding its number to each row's cumulative sums lets one sorted search serve all rows.
    cumulative = (np.cumsum(probabilities, axis=1) + np.arange(len(probabilities))[:, None]).ravel()
    found = (
        np.searchsorted(cumulative, rows + rng.random(len(rows))) - rows * probabilities.shape[1]
    )
    return np.clip(found, 0, probabilities.shape[1] - 1)


def plan_stays(
    mall: Mall, groups: np.ndarray, days: int, visits: float, rng: np.random.Generator
) -> pl.DataFrame:
    """Return the true stays of visitors who come about `visits` times each in `days` days.

    `groups` holds each visitor's group. The columns are person, visit, habit (the visit's pattern),
    store, start and end (in seconds from the first midnight), and walk (the seconds spent walking
    after the stay).
    """
    visitors, patterns = len(groups), len(mall.habits)
    count = np.minimum(1 + rng.poisson(rng.gamma(3, (visits - 1) / 3, visitors)), days)
    person = np.repeat(np.arange(visitors), count)
    # Each visit falls in its own stretch of the period, so that nobody comes twice at once.
    visit_number, visit_count = ranks_within(count), count[person]
    day = rng.integers(visit_number * days // visit_count, (visit_number + 1) * days // visit_count)
    pattern = _draw_columns(rng.dirichlet(np.full(patterns, 0.25), visitors), person, rng)
    hour = np.clip(rng.normal(*mall.arrival_hour[pattern].T), OPENING_HOUR + 0.02, CLOSING_HOUR - 1)

    visit = np.repeat(np.arange(len(person)), 1 + rng.poisson(mall.stops[pattern] - 1))
    probabilities = mall.choice.reshape(-1, len(mall.stores))
    store = _draw_columns(
        probabilities, pattern[visit] * len(GROUP_SHARES) + groups[person[visit]], rng
    )
    moved = np.r_[True, (store[1:] != store[:-1]) | (visit[1:] != visit[:-1])]
    visit, store = visit[moved], store[moved]

    browsing = rng.lognormal(mall.log_minutes[groups[person[visit]], store], _BROWSING_LOG_SD)
    dwell = _SHORTEST_SECONDS + 60 * browsing
    stays = pl.DataFrame(
        {
            "person": person[visit],
            "visit": visit,
            "habit": pattern[visit],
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
    before_closing = pl.col("end") + pl.col("walk") < pl.col("midnight") + CLOSING_HOUR * 3600
    return stays.filter(before_closing).drop("midnight", "arrival", "dwell")


def posterior(mall: Mall, stays: pl.DataFrame, visitors: int) -> np.ndarray:
    """Return (visitor, group): each group's probability, given the true stays and parameters.

    No model that sees only sightings can expect to score better.
    """
    pattern, store, visit = (stays[name].to_numpy() for name in ("habit", "store", "visit"))
    browsing = ((stays["end"] - stays["start"]).to_numpy() - _SHORTEST_SECONDS) / 60
    log_likelihood = np.log(mall.choice[pattern, :, store])
    # A stay is never at the store of the one before it, so that store's probability is left out.
    follows = np.r_[False, visit[1:] == visit[:-1]]
    log_likelihood[follows] -= np.log1p(-mall.choice[pattern, :, np.roll(store, 1)][follows])
    log_likelihood -= (
        (np.log(browsing)[:, None] - mall.log_minutes.T[store]) / _BROWSING_LOG_SD
    ) ** 2 / 2
    log_posterior = np.tile(np.log(GROUP_SHARES), (visitors, 1))
    np.add.at(log_posterior, stays["person"].to_numpy(), log_likelihood)
    unnormalised = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    return unnormalised / unnormalised.sum(axis=1, keepdims=True)
