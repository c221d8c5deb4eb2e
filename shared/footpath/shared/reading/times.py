"""Reading times: Unix numbers, and dates as people and programs spell them."""

from typing import NamedTuple

import polars as pl

from footpath.shared.domain.clock import MINUTE_US, SECOND_US, to_instants
from footpath.shared.reading.cells import ROUNDED_NUMBER, as_written, parse_numbers
from footpath.shared.reading.date_order import find_order
from footpath.shared.reading.spelled_times import (
    date_in,
    evident_order,
    is_in_open_order,
    number_in,
    time_parts,
    zone_offsets,
)
from footpath.shared.schemas.settings import DateOrder

# From 1973 to 2100. Within this range, a number's size tells its unit.
FIRST_SECOND, LAST_SECOND = 10**8, 4_102_444_800
# As Unix milliseconds these would all be in 1976, so they are dates such as 202603131200.
_DATES_AS_NUMBERS = (1974_0000_0000, 2100_0000_0000)
# A spreadsheet counts days. These are its numbers for 1970, 2000 and 2050.
_SERIAL_1970, _FIRST_SERIAL, _LAST_SERIAL = 25_569, 36_526, 54_789
_MOST_SERIAL_DAYS = 1100
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_COMMON = (*_ISO, *(f"{form}%#z" for form in _ISO))


class TimeRules(NamedTuple):
    """What is known of how a file writes its times."""

    date_order: DateOrder | None = None
    venue_zone: str | None = None
    # The zone of the times that have no offset, if it is not the venue's.
    written_in: str | None = None

    @property
    def offsets(self) -> dict[str, int]:
        return zone_offsets(self.venue_zone) | zone_offsets(self.written_in)


def read_times(cells: pl.Series, rules: TimeRules) -> pl.DataFrame:
    """Return `us` since 1970, null where unreadable, and `local` where that is the venue's time."""
    if isinstance(cells.dtype, pl.Datetime):
        times = pl.DataFrame({"us": cells.dt.epoch("us"), "local": cells.dtype.time_zone is None})
    elif cells.dtype.is_numeric():
        times = _checked(pl.DataFrame({"us": _unless_dates(cells), "local": False}))
    else:
        times = _read_common(cells := cells.cast(pl.String))
    if times["us"].null_count() > cells.null_count():
        rest, cells = times["us"].is_null() & cells.is_not_null(), as_written(cells)
        odd = cells.filter(rest).unique()
        known = _read_spelled(odd, rules, rest.sum() == cells.count()).with_columns(text=odd)
        found = cells.to_frame("text").join(known, "text", "left", maintain_order="left")
        times = pl.DataFrame({c: found[c].zip_with(rest, times[c]) for c in ("us", "local")})
    times = _checked(times)
    if rules.written_in and times["local"].any():
        instants, _ = to_instants(times["us"].set(~times["local"], None), rules.written_in)
        return times.with_columns(us=instants.fill_null(times["us"]), local=False)
    return times


def unknown_zone(cells: pl.Series, rules: TimeRules) -> str | None:
    """Return the name of a zone that most of these times have, and that cannot be read."""
    names = time_parts(cells).filter(_has_unknown_zone(rules))["zone"]
    return names.mode().sort()[0] if 2 * len(names) > len(cells) else None


def _has_unknown_zone(rules: TimeRules) -> pl.Expr:
    if rules.written_in:
        return pl.lit(False)
    known = [*rules.offsets, (rules.venue_zone or "").lower()]
    return ~pl.col("zone").is_in(known).fill_null(True) & pl.col("sign").is_null()


def read_dates(cells: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return the dates in text cells, or null. A time of day after a date is ignored."""
    date = cells.str.replace(r"[ T]\d{1,2}:\d\d.*", "")
    date = date.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
    spelled = read_times(date + " 00:00:00", TimeRules(order))["us"].cast(pl.Datetime("us"))
    serials = cells.str.extract(r"^([3-6]\d{4})$").cast(pl.Int32)
    return spelled.dt.date().fill_null((serials - _SERIAL_1970).cast(pl.Date))


def _checked(times: pl.DataFrame) -> pl.DataFrame:
    sound = pl.col("us").is_between(FIRST_SECOND * SECOND_US, LAST_SECOND * SECOND_US)
    return times.select(pl.when(sound).then("us"), (pl.col("local") & sound).fill_null(False))


def _read_common(cells: pl.Series) -> pl.DataFrame:
    """Read the whole column in the spelling of its first cell, if programs write that one."""
    first = cells.head(1000).drop_nulls().head(1)
    for form in _COMMON if first.str.contains(r"^\d{4}-").all() else ():
        if _parse(first, form).is_not_null().any():
            # polars is seven times as quick with a form that has no fraction of a second.
            times = _parse(cells, form.removesuffix("%.f"))
            if times.null_count() > cells.null_count():
                times = times.fill_null(_parse(cells.set(times.is_not_null(), None), form))
            return pl.DataFrame({"us": times, "local": form in _ISO})
    values = cells.cast(pl.Int64, strict=False)
    if values.null_count() > cells.null_count():
        rounded = cells.str.contains("+", literal=True)
        values = pl.select(pl.when(~rounded).then(cells.cast(pl.Float64, strict=False))).to_series()
    return _checked(pl.DataFrame({"us": _unless_dates(values), "local": False}))


def _unless_dates(values: pl.Series) -> pl.Series:
    """Return microseconds from Unix numbers, and null for dates that are written as numbers."""
    are_dates = values.cast(pl.Float64).is_between(*_DATES_AS_NUMBERS)
    return from_unix(values.set(are_dates.fill_null(False), None) if are_dates.any() else values)


def _parse(cells: pl.Series, form: str) -> pl.Series:
    return cells.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()


def from_unix(values: pl.Series) -> pl.Series:
    """Return microseconds from Unix seconds, milliseconds, microseconds or nanoseconds."""
    low, high = values.to_frame("v").select(low=pl.min("v"), high=pl.max("v")).row(0)
    if values.dtype.is_integer() and low is not None and low >= 0 and high < 1000 * FIRST_SECOND:
        return values.cast(pl.Int64) * SECOND_US
    value = pl.col("v").cast(pl.Float64)
    in_unit = [
        pl.when(value.abs() < 1000.0 * FIRST_SECOND * unit).then(value * (SECOND_US / unit))
        for unit in (1, 10**3, 10**6, 10**9)
    ]
    return values.to_frame("v").select(pl.coalesce(in_unit).round().cast(pl.Int64)).to_series()


def _read_spelled(cells: pl.Series, rules: TimeRules, is_whole_column: bool) -> pl.DataFrame:
    parts = time_parts(cells)
    open_dates = cells.filter(parts.select(is_in_open_order()).to_series())
    order = pl.coalesce(
        evident_order(), pl.lit(rules.date_order or find_order(open_dates), pl.String)
    )
    hour, minute, half = number_in("hour"), number_in("minute"), pl.col("half")
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    is_sound = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 61)
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    )
    written = number_in("zone_hour") * 60 + number_in("zone_minute").fill_null(0)
    offset = pl.coalesce(
        pl.when(pl.col("sign") == "-").then(-written).otherwise(written),
        pl.col("zone").replace_strict(rules.offsets, default=None, return_dtype=pl.Int64),
    )
    minutes = hour * 60 + minute - offset.fill_null(0)
    clock = minutes * MINUTE_US + (second * SECOND_US).round().cast(pl.Int64)
    spelled = pl.when(is_sound, ~_has_unknown_zone(rules)).then(
        date_in(order).dt.epoch("us") + clock
    )

    numbers = parse_numbers(
        cells.set(parts["a"].is_not_null(), None).str.replace(ROUNDED_NUMBER, "")
    )
    if is_whole_column and _are_serial_dates(numbers.drop_nulls()):
        seconds = ((numbers - _SERIAL_1970) * 86_400).round().cast(pl.Int64)
        return pl.DataFrame({"us": seconds * SECOND_US, "local": True})
    return parts.select(
        us=pl.coalesce(spelled, _unless_dates(numbers)),
        local=pl.col("a").is_not_null() & offset.is_null(),
    )


def _are_serial_dates(numbers: pl.Series) -> bool:
    """Tell a spreadsheet's days, with times of day, from a count of seconds of the same size."""
    days = numbers.to_numpy()
    if not len(days) or days.min() < _FIRST_SERIAL or days.max() > _LAST_SERIAL:
        return False
    return bool((days % 1).any() and days.max() - days.min() <= _MOST_SERIAL_DAYS)
