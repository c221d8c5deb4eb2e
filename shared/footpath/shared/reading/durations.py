"""Reading lengths of time: numbers, clocks such as 1:20:00, and words such as 20 min 5 sec."""

import datetime as dt
import re

import polars as pl

from footpath.shared.reading.cells import check_points_are_decimal, factorize, numbers

_SECONDS_IN = {
    "w(?:ks?|eeks?)?": 604_800,
    "d(?:ays?|\\(s\\))?|j(?:ours?)?|tage?": 86_400,
    "h(?:rs?|ours?|eures?)?|std|stunden?": 3600,
    "m(?:n|ins?|inutes?|inuten)?": 60,
    "s(?:ecs?|econde?s?|ek|ekunden)?": 1,
    "ms(?:ecs?)?|millis(?:econds?)?": 0.001,
}
_UNITS = "".join(
    rf"(?:(\d+(?:[.,]\d+)?) ?(?:{unit})(?:\(s\))?(?:[ ,.:t]|and)*)?" for unit in _SECONDS_IN
)
# ISO 8601's PT20M fits too.
_LENGTH = rf"^(?:pt?)?{_UNITS}(?:(\d+):(\d+):(\d\d(?:[.,]\d+)?))?$"
# A spreadsheet keeps a day or more as a date soon after its day zero.
_DAY_ZERO = {"1900": dt.date(1899, 12, 31), "1904": dt.date(1904, 1, 1)}


def _unit_named_in(column: str) -> float:
    """Return the seconds in the unit that a name such as "Duration (min)" ends in, or else 1."""
    words = re.findall("[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    if not words or ":" in column:
        return 1
    return next((size for unit, size in _SECONDS_IN.items() if re.fullmatch(unit, words[-1])), 1)


def read_seconds(cells: pl.Series, column: str = "") -> pl.Series:
    """Return lengths in seconds, or null. The `column`'s name may give a unit, or say hh:mm."""
    unit_seconds = _unit_named_in(column)
    if cells.dtype == pl.String and (form := re.search(r"(?i)\b(h+:mm?|m+:ss?)\b(?!:)", column)):
        whole = "$1:00" if form[1][0] in "hH" else "0:$1"
        cells = cells.str.replace(r"^\s*(\d+:\d\d)\s*$", whole)
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.String:
        check_points_are_decimal(cells)
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return values.fill_nan(None) * unit_seconds
    codes, distinct = factorize(cells)
    seconds = (numbers(distinct.alias(cells.name)) * unit_seconds).fill_null(_in_words(distinct))
    return seconds.gather(codes)


def _in_words(cells: pl.Series) -> pl.Series:
    text = pl.lit(cells).str.to_lowercase().str.strip_chars().str.replace_all(r"\s+", " ")
    for year, day_zero in _DAY_ZERO.items():
        days = (text.str.head(10).str.to_date("%Y-%m-%d", strict=False) - day_zero).dt.total_days()
        in_days = pl.format("{} d{}", days, text.str.slice(10))
        text = pl.when(text.str.starts_with(f"{year}-")).then(in_days).otherwise(text)
        text = pl.lit(pl.select(text).to_series())
    parts = pl.select(text.str.extract_groups(_LENGTH)).to_series().struct.unnest()
    amounts = [
        pl.col(name).str.replace(",", ".").cast(pl.Float64) * size
        for name, size in zip(parts.columns, [*_SECONDS_IN.values(), 3600, 60, 1], strict=True)
    ]
    has_any = pl.any_horizontal(pl.all().is_not_null())
    return parts.select(pl.when(has_any).then(pl.sum_horizontal(amounts))).to_series()
