"""Adding the daily totals of expired days to the tallies of the days that still have stays."""

import numpy as np
import polars as pl

from footpath.gateway.figures.selection import Selection
from footpath.gateway.stays.counting import Grouping, Tally, key_of_days
from footpath.gateway.stays.daily_totals import kept_totals
from footpath.gateway.stays.groups import LEVELS, groups_of
from footpath.shared.schemas.footfall import By


def totals_suffice(selection: Selection, by: By | None) -> bool:
    """Return whether daily totals can answer. They are kept for one level at a time."""
    is_by_group = by == "hour" or by in LEVELS
    return selection.weights is None and sum(map(len, selection.chosen.values())) + is_by_group <= 1


def totals_for(
    selection: Selection, days: range, by: By | None, grouping: Grouping
) -> pl.DataFrame:
    """Return the kept totals that answer a question, each with its `key`."""
    chosen, places = selection.chosen, selection.history.places
    rows = selection.history.once(kept_totals)
    rows = rows.filter(pl.col("day").is_between(days.start, days.stop - 1))
    if by == "hour":
        return rows.filter(level="hour").with_columns(key=pl.col("name").cast(pl.Int64))
    for level in LEVELS:
        if by == level:
            # A place that has since been hidden, or has gone, is not among the names.
            names = groups_of(places, level).names
            key = pl.col("name").replace_strict(names, range(len(names)), default=None)
            return rows.filter(level=level).with_columns(key=key).drop_nulls("key")
    wanted = {"level": "venue"}
    for level, (position,) in chosen.items():
        wanted = {"level": level, "name": groups_of(places, level).names[position]}
    rows = rows.filter(**wanted)
    return rows.with_columns(key=key_of_days(rows["day"].to_numpy(), grouping))


def add_totals(
    tallies: dict[int, Tally], totals: pl.DataFrame, days: np.ndarray, by: Grouping
) -> None:
    """Add kept totals to the tallies. `days` are all the period's days that have data."""
    for (key,), own in totals.group_by("key"):
        tally = tallies.setdefault(key, Tally())
        if own.height == 1 and not tally.visits:
            tally.visitors = own["visitors"].item()
        elif own["level"][0] == "venue" and by in (None, "week", "month"):
            last_day = int(days[key_of_days(days, by) == key].max())
            tally.visitors = _with_last_comers(tally.visitors or 0, own, last_day)
        else:
            tally.visitors = None
        for name in ("visits", "new_visitors", "seconds"):
            vars(tally)[name] += own[name].sum()
        tally.visitor_days += float(own["visitors"].sum())


def _with_last_comers(visitors: float, totals: pl.DataFrame, last_day: int) -> float | None:
    """Add those who came on these days and not again by `last_day`, if the totals can tell."""
    back = pl.col("back_within").list.get(last_day - pl.col("day"), null_on_oob=True)
    last_comers = totals.select(pl.col("visitors") - back).to_series()
    return None if last_comers.has_nulls() else visitors + float(last_comers.sum())
