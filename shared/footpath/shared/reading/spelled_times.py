"""Taking apart dates and times as people and programs spell them."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo

import polars as pl

from footpath.shared.columns import change_where

# How each month's name starts, without accents, in English, French, German, Spanish, Italian,
# Portuguese and Dutch.
_MONTHS = (
    *("jan ene gen", "feb fev", "mar maa mrt mrz", "apr avr abr", "may mai mag mei"),
    *("jun juin giu", "jul juil lug", "aug aou ago", "sep set", "oct okt ott out", "nov"),
    "dec dez dic",
)
_NUMBER_OF_MONTH = {start: n for n, starts in enumerate(_MONTHS, 1) for start in starts.split()}
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
# Each of these puts one spelling into the order of _SPELLED.
_REWRITES = {
    # 20260313T120000, and 202603131200.
    r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d)([0-5]\d)([0-5]\d)": "$1-$2-$3 $4:$5:$6",
    r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d):?([0-5]\d)": "$1-$2-$3 $4:$5",
    # 2026年3月13日
    r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일] ?": "$1-$2-$3 ",
    # Mon Mar 16 09:00:00 UTC 2026
    rf"^(.*[a-z]\.? \d\d?) ({_CLOCK}(?: \S+)?) (\d{{4}})$": "$1 $3 $2",
    # 10:00 16/03/2026
    rf"^({_CLOCK}),? (\d+[-/. ]\w+[-/. ]\d+)$": "$2 $1",
    # GMT+0100 (Central European Standard Time), and +01:00[Europe/Paris].
    r"([+-]\d\d:?\d\d) ?(?:[(\[].*[)\]]|[a-z]{3,5})$": "$1",
    r" \(([a-z]+)\)$": " $1",
}
_SPELLED = (
    # The weekday may be any word, if a whole date follows it.
    r"^(?:[a-z-]{2,}[.,]* )??(?<a>\d{1,4}|[a-z]{3,10})(?:st|nd|rd|th|er)?(?<mark>[-/., ]+)(?:de )?"
    r"(?<b>\d{1,2}|[a-z]{3,10})(?:st|nd|rd|th)?[-/., ]+(?:de )?(?<c>\d{1,4})"
    r"(?:[t:]|[ ,_.@-]+(?:at |a |um )?)"
    r"(?<hour>\d{1,2})[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))? *"
    r"(?:(?<half>[ap])(?:\.? ?m)?\b\.?)? *(?:uhr|h\b)? *(?<zone>[a-z][a-z_/. ]{0,40}?)? *"
    r"(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)


def time_parts(cells: pl.Series) -> pl.DataFrame:
    """Return the groups of _SPELLED, which are null in a cell that is no date and time.

    The date's three parts are `a`, `b` and `c`, in the order in which they are written.
    """
    text = change_where(cells, cells.str.len_bytes() > cells.str.len_chars(), _without_accents)
    text = text.str.to_lowercase().str.replace_all("[\\s\"']+", " ").str.strip_chars()
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace(pattern, replacement)
    return text.str.extract_groups(_SPELLED).struct.unnest()


def _without_accents(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFD").str.replace_all("[\u0300-\u036f]", "").str.normalize("NFC")


def number_in(part: str) -> pl.Expr:
    """Return a part as a number. A month may be given by name."""
    months = (
        pl.col(part)
        .str.head(length)
        .replace_strict(_NUMBER_OF_MONTH, default=None, return_dtype=pl.Int64)
        for length in (4, 3)
    )
    return pl.coalesce(pl.col(part).cast(pl.Int64, strict=False), *months)


def evident_order() -> pl.Expr:
    """Return the order of a date that shows it whatever the numbers are."""
    return (
        pl.when(pl.col("a").str.contains(r"^\d{4}$"))
        .then(pl.lit("ymd"))
        .when(pl.col("a").str.contains("^[a-z]"))
        .then(pl.lit("mdy"))
        .when(pl.col("b").str.contains("^[a-z]"))
        .then(pl.lit("dmy"))
    )


def is_in_open_order() -> pl.Expr:
    """Return True for a date such as 01/02/2026, whose spelling does not show its order."""
    return pl.col("a").is_not_null() & evident_order().is_null()


def date_in(order: pl.Expr) -> pl.Expr:
    """Return the date that the parts make in an order such as "dmy", or null if they make none."""
    a, b, c = (number_in(part) for part in "abc")
    year = pl.when(order == "ymd").then(a).otherwise(c)
    year = pl.when(year < 100).then(year + 2000).otherwise(year)
    month = pl.when(order == "mdy").then(a).otherwise(b)
    day = pl.when(order == "ymd").then(c).when(order == "mdy").then(b).otherwise(a)
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)


@cache
def zone_offsets(zone: str | None) -> dict[str, int]:
    """Return minutes east of UTC, by the abbreviations of UTC and of this zone, such as "cest".

    Other abbreviations are not guessed at, since many are shared: IST is Irish, Israeli or Indian.
    """
    offsets = dict.fromkeys(("z", "ut", "utc", "gmt"), 0)
    for year in range(2015, 2036) if zone else ():
        for month in (1, 7):
            moment = dt.datetime(year, month, 1, tzinfo=ZoneInfo(str(zone)))
            offset = moment.utcoffset() or dt.timedelta()
            offsets[str(moment.tzname()).lower()] = offset // dt.timedelta(minutes=1)
    return offsets
