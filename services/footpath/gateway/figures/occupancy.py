"""How many people are present: in each hour of the day, and now."""

import time

import numpy as np
import polars as pl

from footpath.gateway.figures.selection import Selection
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import DAY_US, MINUTE_US
from footpath.shared.domain.stay_table import PERIOD_DAYS
from footpath.shared.domain.stays import split_by_hour
from footpath.shared.schemas.footfall import Filters, HourOccupancy, Occupancy


def occupancy(history: History, filters: Filters, for_viewer: bool) -> Occupancy:
    selection = Selection(history, filters, for_viewer)
    days = selection.in_table(selection.days)
    ever, by_day = presence(selection, days)
    with_data = len(selection.with_data(days))
    rows = [
        HourOccupancy(
            key=hour,
            visitors=selection.shown(ever[hour]),
            mean_visitors=round(by_day[:, hour].sum() / with_data, 2)
            if with_data and not selection.is_too_small(ever[hour])
            else None,
            most_visitors=selection.shown(by_day[:, hour].max(initial=0)),
        )
        if with_data or not selection.gaps(days)
        else HourOccupancy(key=hour, visitors=None, mean_visitors=None, most_visitors=None)
        for hour in range(24)
    ]
    return Occupancy(**selection.answer(selection.days), now=_present_now(selection), rows=rows)


def presence(selection: Selection, days: range) -> tuple[np.ndarray, np.ndarray]:
    """Return those present in each hour: on any of these days, and by (day, hour).

    Someone is present in each hour that one of their stays touches, on the day of that hour.
    """
    history = selection.history
    was_present = np.zeros((24, len(history.numbering)), bool)
    weights = (
        np.ones(len(history.numbering), np.float32)
        if selection.weights is None
        else np.nan_to_num(selection.weights)
    )
    by_day, running_on = (
        np.zeros(24 * len(days)),
        pl.DataFrame(schema={"visitor": pl.UInt32, "slot": pl.Int64}),
    )
    for period in history.periods(range(0, days.stop)):
        if not history.reaches(period, days.start):
            continue
        stays = _at_places(selection, history.stays_of_visits(period))
        pieces = split_by_hour(stays, history.zone)
        present = pl.DataFrame(
            {
                "visitor": history.numbering.of(stays["visitor"])[pieces["stay"].to_numpy()],
                "slot": (pieces["day"] - days.start) * 24 + pieces["hour"],
            }
        )
        present = present.filter(pl.col("slot").is_between(0, len(by_day) - 1)).unique()
        # A visit that ran on from an earlier block may share an hour with one of this block.
        present = present.join(running_on, present.columns, "anti")
        next_slot = ((period + 1) * PERIOD_DAYS - days.start) * 24
        running_on = pl.concat([running_on, present]).filter(pl.col("slot") >= next_slot)
        visitor, slot = present["visitor"].to_numpy(), present["slot"].to_numpy()
        was_present[slot % 24, visitor] = True
        by_day += np.bincount(slot, weights[visitor], len(by_day))
    ever = np.array([weights[own].sum(dtype=float) for own in was_present])
    return ever, by_day.reshape(-1, 24)


def _at_places(selection: Selection, stays: pl.DataFrame) -> pl.DataFrame:
    places = selection.places
    return stays if places is None else stays.filter(places[stays["place"].to_numpy()])


def _present_now(selection: Selection) -> int | float | None:
    """Count those whose latest stay could still go on, since it ended under a stay's gap ago."""
    history, now_us = selection.history, time.time_ns() // 1000
    is_recent = (pl.col("end_us") > now_us - DAY_US) & (pl.col("start_us") <= now_us)
    recent = list(history.reader.partitions(is_recent, now_us - 2 * DAY_US))
    if not any(stays.height for stays in recent):
        return None
    latest = pl.concat(recent).sort("start_us").unique("visitor", keep="last")
    since_us = now_us - round(history.reader.settings.stay_gap_minutes * MINUTE_US)
    present = latest.filter(pl.col("end_us") >= since_us).with_columns(
        place=history.reader.positions()
    )
    numbers = history.numbering.of(_at_places(selection, present)["visitor"])
    weights = selection.weights
    return selection.shown(len(numbers) if weights is None else float(np.nansum(weights[numbers])))
