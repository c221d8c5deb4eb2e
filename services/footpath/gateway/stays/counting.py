"""Counting visits and distinct visitors for some days. Every figure comes from here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from footpath.gateway.stays.blocks import Block
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import weekday_of
from footpath.shared.domain.stay_table import PERIOD_DAYS

type Time = Literal["hour", "day", "week", "month", "weekday"]
# Visits are grouped by a time, by a group's number for each place, or not at all.
type Grouping = Time | np.ndarray | None


@dataclass
class Tally:
    """What some visits add up to. With weights, each counts for its visitor's weight."""

    visits: float = 0
    seconds: float = 0
    new_visitors: float = 0
    # For the whole venue, these are the distinct visitors of each day, added up.
    visitor_days: float = 0
    # For places, the number of stays.
    stays: float = 0
    visitors: float | None = 0
    # The number of visitors whose weight is known.
    known: int = 0


def key_of_days(day: np.ndarray, by: Grouping) -> np.ndarray:
    """Return each day's key: itself, its week's or month's first day, or its weekday. Else 0."""
    match by if isinstance(by, str) else None:
        case "day":
            return day
        case "week":
            return day - weekday_of(day)
        case "month":
            return day.astype("M8[D]").astype("M8[M]").astype("M8[D]").astype(np.int32)
        case "weekday":
            return weekday_of(day)
    return np.zeros_like(day)


def count(
    history: History,
    days: range,
    by: Grouping = None,
    places: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> dict[int, Tally]:
    """Return a tally for each key that has a visit on these days.

    `places` is a mask. With it, or by groups of places, a visit counts if it has a stay there, and
    its length is its time there. `weights` has one for each visitor's number, NaN if unknown.
    """
    tallies: dict[int, Tally] = defaultdict(Tally)
    visitors: dict[int, list[np.ndarray]] = defaultdict(list)
    for rows in keyed_rows(history, days, by, places):
        key, visitor = rows["key"].to_numpy(), rows["visitor"].to_numpy()
        starts = np.r_[0, np.flatnonzero(key[1:] != key[:-1]) + 1]
        weight = None if weights is None else np.nan_to_num(weights[visitor])
        keys = key[starts].tolist()
        for name, sums in _sums(rows, starts, weight):
            for one, amount in zip(keys, sums.tolist(), strict=True):
                vars(tallies[one])[name] += amount
        for one, (low, high) in zip(keys, pairwise([*starts, len(key)]), strict=True):
            visitors[one].append(visitor[low:high])
    stamps = np.empty(len(history.numbering), np.uint32)
    for one, tally in tallies.items():
        distinct = _distinct(visitors.pop(one), stamps)
        tally.visitors = tally.known = len(distinct)
        if weights is not None:
            own = weights[distinct]
            tally.visitors, tally.known = float(np.nansum(own)), int(np.isfinite(own).sum())
    return dict(sorted(tallies.items()))


def visits_by_place(history: History, days: range) -> np.ndarray:
    """Return the number of visits to each place on these days."""
    visits = np.zeros(len(history.places.items))
    for place, tally in count(history, days, np.arange(len(visits))).items():
        visits[place] = tally.visits
    return visits


def keyed_rows(
    history: History, days: range, by: Grouping = None, places: np.ndarray | None = None
) -> Iterator[pl.DataFrame]:
    """Yield each block's rows for these days, in order of their `key`. A visit has one a key."""
    for period, block in history.blocks(days):
        rows = _rows(block, _within(days, period), by, places)
        if rows.height:
            yield rows if rows["key"].is_sorted() else rows.sort("key")


def _within(days: range, period: int) -> pl.Expr | None:
    """Return the filter that keeps these days of a block, or None if it has no others."""
    if period * PERIOD_DAYS in days and (period + 1) * PERIOD_DAYS - 1 in days:
        return None
    return pl.col("day").is_between(days.start, days.stop - 1)


def _rows(
    block: Block, is_wanted: pl.Expr | None, by: Grouping, places: np.ndarray | None
) -> pl.DataFrame:
    by_places = isinstance(by, np.ndarray)
    rows = block.stops if by_places or places is not None else block.visits
    if places is not None:
        rows = rows.filter(places[rows["place"].to_numpy()])
    if is_wanted is not None:
        rows = rows.filter(is_wanted)
    if isinstance(by, np.ndarray):
        is_one_each = np.array_equal(by, np.arange(len(by)))
        key = rows["place"] if is_one_each else pl.Series(by[rows["place"].to_numpy()])
    else:
        is_one_each = places is None or places.sum() == 1
        key = rows["hour"] if by == "hour" else _keys_of_days(rows["day"].to_numpy(), by)
    rows = rows.with_columns(key=key)
    if is_one_each:
        return rows
    return rows.group_by("key", "visit").agg(
        pl.first("visitor", "is_new"), pl.sum("seconds", "stays")
    )


def _keys_of_days(day: np.ndarray, by: Grouping) -> pl.Series:
    if by in (None, "day") or not len(day):
        return pl.Series(key_of_days(day, by))
    # There are few days, so each one's key is worked out once.
    first = day.min()
    return pl.Series(key_of_days(np.arange(first, first + PERIOD_DAYS), by)[day - first])


def _sums(
    rows: pl.DataFrame, starts: np.ndarray, weight: np.ndarray | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each field of a tally that adds up, with its sum for each run of rows."""
    sizes = np.diff(starts, append=rows.height)
    yield "visits", sizes if weight is None else np.add.reduceat(weight, starts, dtype=float)
    columns = {"seconds": "seconds", "new_visitors": "is_new"}
    columns |= {"stays": "stays"} if "stays" in rows else {"visitor_days": "opens_day"}
    for name, column in columns.items():
        values = rows[column].to_numpy()
        yield (
            name,
            np.add.reduceat(values if weight is None else values * weight, starts, dtype=float),
        )


def _distinct(pieces: list[np.ndarray], stamps: np.ndarray) -> np.ndarray:
    """Return each number once. `stamps` is scratch space with an entry for every number."""
    numbers = np.concatenate(pieces, dtype=np.intp)
    if len(numbers) > len(stamps) // 30:
        is_seen = np.zeros(len(stamps), bool)
        is_seen[numbers] = True
        return np.flatnonzero(is_seen)
    # Of a number's rows, only one still finds its own position in that number's stamp.
    positions = np.arange(len(numbers), dtype=np.uint32)
    stamps[numbers] = positions
    return numbers[stamps[numbers] == positions]
