"""Reading times: Unix numbers, and dates as people and programs spell them."""

import polars as pl

from footpath.shared.domain.clock import MINUTE_US, SECOND_US
from footpath.shared.errors import InputError
from footpath.shared.reading.cells import ROUNDED_NUMBER, parse_numbers
from footpath.shared.schemas.settings import DateOrder
from footpath.shared.wording import ADD_TO_SETTINGS

# From 1973 to 2100. Within this range, a number's size tells its unit.
FIRST_SECOND, LAST_SECOND = 10**8, 4_102_444_800
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_ISO = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_COMMON = (*_ISO, *(f"{form}%#z" for form in _ISO))
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? +)?"
_SPELLED = (
    rf"^{_WEEKDAY}(?<a>\d{{1,4}}|[a-z]{{3,9}})(?:st|nd|rd|th)?(?<mark>[-/., ]+)"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<c>\d{1,4})(?:t|[ ,_.]+(?:at )?)"
    r"(?<hour>\d{1,2})[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))? *"
    r"(?<half>[ap])?(?:\.?m\.?)? *(?<utc>z|utc|gmt)? *"
    r"(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d)([0-5]\d)([0-5]\d)"


def read_times(cells: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    """Return `us` since 1970, null where unreadable, and `local` where a time has no offset."""
    if isinstance(cells.dtype, pl.Datetime):
        local = cells.dtype.time_zone is None
        return _checked(pl.DataFrame({"us": cells.dt.epoch("us"), "local": local}))
    if cells.dtype.is_numeric():
        return _checked(pl.DataFrame({"us": from_unix(cells), "local": False}))
    cells = cells.cast(pl.String)
    times = _read_common(cells)
    rest = times["us"].is_null() & cells.is_not_null()
    if rest.any():
        odd = cells.filter(rest).unique()
        known = _read_spelled(odd, order).with_columns(text=odd)
        found = cells.to_frame("text").join(known, "text", "left", maintain_order="left")
        times = pl.DataFrame({c: found[c].zip_with(rest, times[c]) for c in ("us", "local")})
    return _checked(times)


def read_dates(cells: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return the dates in text cells, or null. A time of day after a date is ignored."""
    date = cells.str.replace(r"[ T]\d{1,2}:\d\d.*", "")
    date = date.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "${1}-${2}-${3}")
    return read_times(date + " 00:00:00", order)["us"].cast(pl.Datetime("us")).dt.date()


def _checked(times: pl.DataFrame) -> pl.DataFrame:
    sound = pl.col("us").is_between(FIRST_SECOND * SECOND_US, LAST_SECOND * SECOND_US)
    return times.select(pl.when(sound).then("us"), pl.col("local").fill_null(False))


def _read_common(cells: pl.Series) -> pl.DataFrame:
    """Read the whole column in the spelling of its first cell, if programs write that one."""
    first = cells.head(1000).drop_nulls().head(1)
    for form in _COMMON:
        if first.str.contains(r"^\d{4}-").all() and _parse(first, form).is_not_null().any():
            return pl.DataFrame({"us": _parse(cells, form), "local": form in _ISO})
    values = cells.cast(pl.Int64, strict=False)
    if values.null_count() > cells.null_count():
        rounded = cells.str.contains("+", literal=True)
        values = pl.select(pl.when(~rounded).then(cells.cast(pl.Float64, strict=False))).to_series()
    return _checked(pl.DataFrame({"us": from_unix(values), "local": False}))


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


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = cells.str.to_lowercase().str.replace_all("[\\s\"']+", " ").str.strip_chars()
    text = text.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    return text.str.extract_groups(_SPELLED).struct.unnest()


def _number(name: str) -> pl.Expr:
    months = {month: index for index, month in enumerate(_MONTHS.split(), 1)}
    named = pl.col(name).str.head(3).replace_strict(months, default=None, return_dtype=pl.Int64)
    return pl.coalesce(pl.col(name).cast(pl.Int64, strict=False), named)


def _evident_order() -> pl.Expr:
    """Return the order of a date that shows it whatever the numbers are."""
    return (
        pl.when(pl.col("a").str.contains(r"^\d{4}$"))
        .then(pl.lit("ymd"))
        .when(pl.col("a").str.contains("^[a-z]"))
        .then(pl.lit("mdy"))
        .when(pl.col("b").str.contains("^[a-z]"))
        .then(pl.lit("dmy"))
    )


def has_open_order(cells: pl.Series) -> bool:
    return (
        _parts(cells).select((pl.col("a").is_not_null() & _evident_order().is_null()).any()).item()
    )


def find_order(cells: pl.Series) -> DateOrder | None:
    """Return the order of dates like 01/02/2026, or None if there are none.

    Raises InputError if these dates could be read in more than one way.
    """
    dates = _parts(cells).with_columns(text=cells)
    dates = dates.filter(pl.col("a").is_not_null() & _evident_order().is_null())
    if dates.is_empty():
        return None
    day_first, month_first, dotted, short = dates.select(
        day_first=(_number("a").is_between(13, 31) & (_number("b") <= 12)).any(),
        month_first=(_number("b").is_between(13, 31) & (_number("a") <= 12)).any(),
        dotted=(pl.col("mark").str.starts_with(".") | (_number("a") == _number("b"))).all(),
        short=((pl.col("mark") == "-") & (pl.col("c").str.len_chars() < 4)).any(),
    ).row(0)
    if not short and day_first != month_first:
        return "dmy" if day_first else "mdy"
    if not short and not day_first and dotted:
        return "dmy"
    example = str(dates["text"].min()).removesuffix(" 00:00:00")
    raise InputError(
        f"Dates like {example!r} can be read in more than one order. Say which: "
        f'"dmy", "mdy" or "ymd". {ADD_TO_SETTINGS}\n[columns]\ndate_order = "dmy"'
    )


def _read_spelled(cells: pl.Series, order: DateOrder | None) -> pl.DataFrame:
    order = order or find_order(cells)
    a, b, c = (_number(name) for name in "abc")
    form = pl.coalesce(_evident_order(), pl.lit(order, pl.String))
    year = pl.when(form == "ymd").then(a).otherwise(c)
    year = pl.when(year < 100).then(year + 2000).otherwise(year)
    month = pl.when(form == "mdy").then(a).otherwise(b)
    day = pl.when(form == "ymd").then(c).when(form == "mdy").then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    hour, minute, half = _number("hour"), _number("minute"), pl.col("half")
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    sound = (hour * 60 + minute <= 24 * 60) & (minute < 60) & (second < 61)
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    )
    offset = _number("zone_hour") * 60 + _number("zone_minute").fill_null(0)
    offset = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset).fill_null(0)
    clock = (hour * 60 + minute - offset) * MINUTE_US + (second * SECOND_US).round().cast(pl.Int64)

    unix = from_unix(parse_numbers(cells.str.replace(ROUNDED_NUMBER, "")))
    return _parts(cells).select(
        us=pl.coalesce(pl.when(sound).then(date.dt.epoch("us") + clock), unix),
        local=pl.col("a").is_not_null() & pl.col("utc").is_null() & pl.col("sign").is_null(),
    )
