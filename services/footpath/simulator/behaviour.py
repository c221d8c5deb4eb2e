"""What simulated visitors do: when they come, which stores they stop at, and for how long.

Each visitor belongs to a group, which is a gender and an age band, and has a mix of the mall's
patterns. A visit follows one pattern. The pattern and the group together decide its stores.
"""

import numpy as np
import polars as pl

from footpath.simulator.mall import AGE_SHARES, CLOSING_HOUR, GENDER_SHARES, OPENING_HOUR, Mall

# A stay is the time to walk in and pay, plus a log-normal time of browsing.
_SHORTEST_SECONDS = 150
_BROWSING_LOG_SD = 0.5
# Some stays are only a quick look, whoever makes them.
_QUICK_SHARE, _QUICK_SECONDS = 0.12, (60, 240)
# How often people come follows a gamma distribution of this shape: most once, and a few very often.
_FREQUENCY_SHAPE = 0.6
# This share of the visitors stop coming at some point in the period.
_LEAVING_SHARE = 0.25
GROUP_SHARES = np.outer(GENDER_SHARES, AGE_SHARES).ravel()


def _draw_columns(
    probabilities: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    between: tuple[np.ndarray | float, np.ndarray | float] = (0, 1),
) -> np.ndarray:
    """Draw a column for each of `rows`, with the probabilities in that row of the table.

    `between` confines each draw to a range of quantiles.
    """
    # Adding its number to each row's cumulative sums lets one sorted search serve all rows.
    cumulative = (np.cumsum(probabilities, axis=1) + np.arange(len(probabilities))[:, None]).ravel()
    found = (
        np.searchsorted(cumulative, rows + rng.uniform(*between, len(rows)))
        - rows * probabilities.shape[1]
    )
    return np.clip(found, 0, probabilities.shape[1] - 1)


def _plan_visits(
    mall: Mall, visitors: int, weekdays: np.ndarray, visits: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each visit's person, day and pattern, in that order. `weekdays` has each day's."""
    more = rng.poisson(rng.gamma(_FREQUENCY_SHAPE, (visits - 1) / _FREQUENCY_SHAPE, visitors))
    person = np.repeat(np.arange(visitors), 1 + more)
    mixes = rng.dirichlet(np.full(len(mall.habits), 0.25), visitors)
    pattern = _draw_columns(mixes, person, rng)
    # Those who drift away have a part of the period. As many others are new to the mall, and have
    # the rest of it, so that traffic stays level.
    kind, turn = rng.random(visitors), rng.uniform(0.15, 0.85, visitors)
    first = np.where(kind > 1 - _LEAVING_SHARE, turn, 0)[person]
    last = np.where(kind < _LEAVING_SHARE, turn, 1)[person]
    by_day = mall.weekdays[:, weekdays] / mall.weekdays[:, weekdays].sum(axis=1, keepdims=True)
    day = _draw_columns(by_day, pattern, rng, between=(first, last))
    # Nobody comes twice in a day.
    _, kept = np.unique(person * len(weekdays) + day, return_index=True)
    return person[kept], day[kept], pattern[kept]


def plan_stays(
    mall: Mall, groups: np.ndarray, weekdays: np.ndarray, visits: float, rng: np.random.Generator
) -> pl.DataFrame:
    """Return the true stays of visitors who come about `visits` times each, on average.

    `groups` holds each visitor's group, and `weekdays` each day's weekday from Monday. The columns
    are person, visit, habit (the visit's pattern), store, is_quick, start and end (in seconds from
    the first midnight), and walk (the seconds spent walking after the stay).
    """
    person, day, pattern = _plan_visits(mall, len(groups), weekdays, visits, rng)
    hour = np.clip(rng.normal(*mall.arrival_hour[pattern].T), OPENING_HOUR + 0.02, CLOSING_HOUR - 1)

    visit = np.repeat(np.arange(len(person)), 1 + rng.poisson(mall.stops[pattern] - 1))
    probabilities = mall.choice.reshape(-1, len(mall.stores))
    store = _draw_columns(
        probabilities, pattern[visit] * len(GROUP_SHARES) + groups[person[visit]], rng
    )
    moved = np.r_[True, (store[1:] != store[:-1]) | (visit[1:] != visit[:-1])]
    visit, store = visit[moved], store[moved]

    browsing = rng.lognormal(mall.log_minutes[groups[person[visit]], store], _BROWSING_LOG_SD)
    is_quick = rng.random(len(visit)) < _QUICK_SHARE
    dwell = np.where(
        is_quick, rng.uniform(*_QUICK_SECONDS, len(visit)), _SHORTEST_SECONDS + 60 * browsing
    )
    stays = pl.DataFrame(
        {
            "person": person[visit],
            "visit": visit,
            "habit": pattern[visit],
            "store": store,
            "is_quick": is_quick,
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
    browsed = ~stays["is_quick"].to_numpy()
    deviation = np.log(browsing[browsed])[:, None] - mall.log_minutes.T[store[browsed]]
    log_likelihood[browsed] -= (deviation / _BROWSING_LOG_SD) ** 2 / 2
    log_posterior = np.tile(np.log(GROUP_SHARES), (visitors, 1))
    np.add.at(log_posterior, stays["person"].to_numpy(), log_likelihood)
    unnormalised = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
    return unnormalised / unnormalised.sum(axis=1, keepdims=True)
