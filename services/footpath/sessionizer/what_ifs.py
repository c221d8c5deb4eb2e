"""Altered copies of one customer's stays, each without one thing that might matter to a model.

The models score the copies like any other customers. How far a probability moves is then the
model's own account of that thing, whatever the method.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.shared.domain.clock import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    wall_clock_us,
    weekday_of,
)
from footpath.shared.domain.stays import (
    VISITORS_STAYS,
    merge_runs,
    starts_run,
    with_visit_numbers,
    with_visit_starts,
)
from footpath.shared.schemas.reasons import Factor, Kind
from footpath.shared.schemas.tasks import ModelSpec

# Only this many of a customer's places are tried: those with the most of their stays.
_MOST_PLACES = 120


class Usual(NamedTuple):
    """What the venue's visits are usually like."""

    # By place: the mean of log(1 + a stay's minutes).
    log_minutes: np.ndarray
    hours: list[int]


class _Alteration(NamedTuple):
    kind: Kind
    number: int | None
    stays: int
    copies: list[pl.DataFrame]


def with_altered_copies(
    customer: pl.DataFrame, stays: pl.DataFrame, usual: Usual, spec: ModelSpec
) -> tuple[pl.DataFrame, pl.DataFrame, list[Factor]]:
    """Return VISITORS and VISITORS_STAYS of a customer and their copies, and what each lacks."""
    copies, factors = [stays], []
    for kind, number, concerned, altered in (
        *_removals(stays, spec),
        _usual_lengths(stays, usual),
        *_other_times(stays, usual, spec.settings.zone),
    ):
        rows = list(range(len(copies), len(copies) + len(altered)))
        factors.append(Factor(kind=kind, number=number, stays=concerned, rows=rows))
        copies += altered
    visitors = customer[[0] * len(copies)].with_columns(
        has_stays=pl.Series([one.height > 0 for one in copies])
    )
    numbered = (one.with_columns(row=pl.lit(row, pl.UInt32)) for row, one in enumerate(copies))
    return visitors, pl.concat(numbered), factors


def _removals(stays: pl.DataFrame, spec: ModelSpec) -> Iterator[_Alteration]:
    """Leave out the stays at each place, and in each category in which there are several places."""

    def without(kind: Kind, number: int, is_gone: np.ndarray) -> _Alteration:
        # The stays on either side become one if they are at one place, as in the stays table.
        silence_us = pl.col("start_us") - pl.col("end_us").shift()
        is_apart = silence_us > spec.settings.stay_gap_minutes * MINUTE_US
        left = merge_runs(stays.filter(~is_gone), starts_run("place") | is_apart)
        left = with_visit_starts(left, spec.settings.visit_gap_minutes, "row")
        left = with_visit_numbers(left, "row").select(VISITORS_STAYS.names()).cast(VISITORS_STAYS)
        return _Alteration(kind, number, int(is_gone.sum()), [left])

    place = stays["place"].to_numpy()
    places, counts = np.unique(place, return_counts=True)
    for one in places[np.argsort(-counts, kind="stable")[:_MOST_PLACES]]:
        yield without("place", int(one), place == one)
    category_of = spec.places.category_of_place
    # Taking away every stay says nothing of the category that they share.
    if len(set(category_of[places])) > 1:
        for one in np.flatnonzero(np.bincount(category_of[places]) > 1)[:_MOST_PLACES]:
            yield without("category", int(one), category_of[place] == one)


def _usual_lengths(stays: pl.DataFrame, usual: Usual) -> _Alteration:
    """Give each stay its place's usual length. The later stays of its visit move to make room."""
    wanted = (np.expm1(usual.log_minutes[stays["place"].to_numpy()]) * MINUTE_US).astype(np.int64)
    length = (stays["end_us"] - stays["start_us"]).to_numpy()
    moved = pl.col("extra").cum_sum().over("visit")
    altered = stays.with_columns(extra=wanted - length).with_columns(
        pl.col("start_us") + moved - pl.col("extra"), pl.col("end_us") + moved
    )
    percent = round(100 * np.median(length / np.maximum(wanted, SECOND_US)))
    return _Alteration("lengths", percent, stays.height, [altered.drop("extra")])


def _other_times(stays: pl.DataFrame, usual: Usual, zone: str) -> Iterator[_Alteration]:
    """Move every visit to the venue's usual hours, and to each other day of the week."""
    is_first = stays.select(starts_run("visit")).to_series().to_numpy()
    began_us = wall_clock_us(stays["start_us"].to_numpy()[is_first], zone)
    hour, weekday = began_us // HOUR_US % 24, weekday_of(began_us // DAY_US)

    def moved(by_us: np.ndarray | int) -> pl.DataFrame:
        return stays.with_columns(pl.col("start_us", "end_us") + by_us)

    visit = is_first.cumsum() - 1
    at_hours = [moved((other - hour[visit]) * HOUR_US) for other in usual.hours]
    yield _Alteration("hours", _usually(hour), stays.height, at_hours)
    on_days = [moved(days * DAY_US) for days in (-3, -2, -1, 1, 2, 3)]
    yield _Alteration("weekdays", _usually(weekday), stays.height, on_days)


def _usually(values: np.ndarray) -> int | None:
    """Return the value that over half of them have, if there is one."""
    counts = np.bincount(values)
    return int(counts.argmax()) if 2 * counts.max() > len(values) else None
