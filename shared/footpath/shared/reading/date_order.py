"""Telling from a file's dates whether 01/02/2026 is in January or in February."""

from typing import get_args

import polars as pl

from footpath.shared.questions import OpenQuestionsError, Question
from footpath.shared.reading.spelled_times import date_in, is_in_open_order, time_parts
from footpath.shared.schemas.settings import DateOrder

_YEAR_DAYS = 365


def _open_dates(cells: pl.Series) -> pl.DataFrame:
    parts = time_parts(cells).with_columns(text=cells)
    return parts.filter(is_in_open_order())


def has_open_order(cells: pl.Series) -> bool:
    return not _open_dates(cells).is_empty()


def find_order(cells: pl.Series, likeliest: DateOrder = "dmy") -> DateOrder | None:
    """Return the order of dates like 01/02/2026, or None if there are none.

    Raises OpenQuestionsError if these dates could be read in more than one way.
    """
    dates = _open_dates(cells).sort("text").unique(["a", "b", "c"], keep="first")
    if dates.is_empty():
        return None
    readings = {
        order: dates.select(date_in(pl.lit(order)).cast(pl.Int64)).to_series()
        for order in get_args(DateOrder)
    }
    # A date that no order can read is damaged, and tells nothing.
    readable = pl.select(pl.coalesce(*readings.values()).is_not_null()).to_series()
    possible = {
        order: days.filter(readable)
        for order, days in readings.items()
        if days.count() == readable.sum()
    }
    if "ymd" in possible and any(_rules_out(days, possible["ymd"]) for days in possible.values()):
        del possible["ymd"]
    # Days of one month, written with dots, are European.
    has_dots = dates["mark"].str.starts_with(".").all()
    if "dmy" in possible and has_dots and dates["b"].n_unique() == 1 < dates["a"].n_unique():
        possible.pop("mdy", None)
    if len({tuple(days) for days in possible.values()}) == 1:
        return next(iter(possible))
    example = str(dates["text"].min()).split()[0]
    text = (
        f"Dates like {example!r} can be read in more than one order. "
        'Say which: "dmy", "mdy" or "ymd".'
    )
    offered = likeliest if likeliest in possible else next(iter(possible), likeliest)
    raise OpenQuestionsError([Question(text, "columns.date_order", offered)])


def _rules_out(days: pl.Series, year_first: pl.Series) -> bool:
    """Return True if reading the year first would scatter these days over years, or age them."""
    if days.is_empty():
        return False
    own, other = days.to_numpy(), year_first.to_numpy()
    is_scattered = other.max() - other.min() >= own.max() - own.min() + _YEAR_DAYS - 31
    return bool(is_scattered or own.max() - other.max() > 5 * _YEAR_DAYS)
