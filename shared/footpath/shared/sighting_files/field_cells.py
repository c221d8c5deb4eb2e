"""Turning a block's columns, which are named by position, into one column for each field."""

import polars as pl

from footpath.shared.reading.cells import tidy
from footpath.shared.reading.header import Fields
from footpath.shared.reading.later_headers import blank_later_headers
from footpath.shared.schemas.sightings import Reading

# The columns that complete each time: its date, and AM or PM. Later dates stand in for the first.
_TIME_PARTS = {"time": (["date"], "am_pm"), "end": (["end_date", "date"], "end_am_pm")}


def positions_of(reading: Reading) -> list[int]:
    return sorted({position for positions in reading.columns.values() for position in positions})


def name_fields(block: pl.DataFrame, reading: Reading, fields: Fields) -> pl.DataFrame:
    """Return `line`, `ragged` and the fields, with each time whole in one column."""
    columns = {}
    for name, positions in reading.columns.items():
        cells = [pl.col(str(position)) for position in positions]
        joint = " " if name in _TIME_PARTS else "-"
        columns[name] = pl.concat_str(map(tidy, cells), separator=joint) if cells[1:] else cells[0]
    block = blank_later_headers(block, reading.header, fields, reading.columns)
    named = block.select("line", "ragged", **columns)
    return named.with_columns(
        _whole_time(name, named.columns) for name in _TIME_PARTS if name in named
    )


def _whole_time(name: str, columns: list[str]) -> pl.Expr:
    dates, half = _TIME_PARTS[name]
    date = next((date for date in dates if date in columns), None)
    endings = [tidy(pl.col(ending)) for ending in (half, "timezone") if ending in columns]
    if not date and not endings:
        return pl.col(name)
    time = tidy(pl.col(name))
    if date:
        day = tidy(pl.col(date)).str.replace(r"[ T]00:00:00(\.0+)?$", "")
        time = (
            pl.when(time.str.contains(r"^\d{1,2}[:h]\d\d")).then(day + " " + time).otherwise(time)
        )
    # A Unix time, or one with an offset, needs no more.
    is_open = time.str.contains(r"(?i) \d\d?[:h.]\d\d[\d:.,]*(?: ?[ap]m)?$|T[\d:.]+$")
    whole = pl.concat_str(time, *endings, separator=" ", ignore_nulls=True)
    return pl.when(is_open).then(whole).otherwise(time).alias(name)
