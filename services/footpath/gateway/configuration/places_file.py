"""Reading a places file."""

import datetime as dt
import re
from difflib import get_close_matches

import polars as pl

from footpath.gateway.web.table_files import TableFile, read_table, refuse_rows
from footpath.shared.domain.identifiers import canonical
from footpath.shared.domain.places import MAX_SENSORS, Place, Places
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import (
    ROUNDED_CAUSE,
    ROUNDED_NUMBER,
    flags,
    is_blank,
    one_spelling,
)
from footpath.shared.reading.header import Fields, chosen_in
from footpath.shared.reading.names import SENSOR_NAMES
from footpath.shared.reading.times import read_dates
from footpath.shared.schemas.api import PlacesReceipt
from footpath.shared.schemas.settings import DateOrder, VenueSettings

MAX_PLACES_BYTES = 16 << 20
_NAMES = {
    "sensor": f"{SENSOR_NAMES} mac",
    "place": "place place_name store store_name shop shop_name tenant room location name zone area",
    "category": "category place_category store_category type kind sector",
    "outside": "outside is_outside outside_yes_no",
    "from": "from from_date date_from valid_from",
    "until": "until till until_date to to_date date_to valid_to valid_until",
    "floor": "floor floor_name level storey",
    "x": "x",
    "y": "y",
}
_REQUIRED = ("sensor", "place", "category")
# A heading is that of the flag if it has one of these words, and otherwise only those of _FILLERS.
_SENSITIVE = (
    r"sensitiv\w*|sensib\w*|sensível|priv[aeé]\w*|confiden\w*|hidden|hide|restricted|vertraulich"
    r"|gevoelig"
)
_DATE_ADVICE = " Write one from 1974 to 2099, such as 2026-03-01, or leave it blank for no limit."
_DATE = r"^(?:\d{4}-\d\d-\d\d|\d\d?[-/. ]+\w+[-/. ]+\d{2,4}\b)"
_FILLERS = (
    r"is|it|a|flag|place|location|area|zone|site|store|mark|marked|as|or|yes|no|y|n|true|false"
    r"|oui|non|o|ja|nein|j|si|sí|x|0|1"
)


def read_places(content: bytes, settings: VenueSettings) -> tuple[Places, PlacesReceipt]:
    chosen = chosen_in(settings.places_columns, [*_NAMES, "sensitive"])
    fields = Fields(_NAMES, _REQUIRED, "places_columns", chosen)
    table = read_table(content, fields, MAX_PLACES_BYTES, settings.encoding)
    is_sensitive, notes = _sensitive_rows(table)
    rows = table.cells.select("line", *map(table.field, _NAMES), sensitive=is_sensitive)
    if rows.height > MAX_SENSORS:
        raise TooLargeError(f"The file has {rows.height:,} rows; the limit is {MAX_SENSORS:,}.")
    for name in _REQUIRED:
        refuse_rows(rows, pl.col(name).is_null(), f"has no {name}")
        refuse_rows(rows, pl.col(name).str.len_chars() > 256, f"has a {name} over 256 characters")
    sensor = pl.col("sensor")
    refuse_rows(rows, sensor.str.contains(ROUNDED_NUMBER), f"has a sensor that {ROUNDED_CAUSE}")
    refuse_rows(rows, flags(pl.col("outside")).is_null(), "says neither yes nor no under 'outside'")
    rows = _with_dates(rows, settings.columns.date_order).with_columns(
        *(
            one_spelling(rows[name].str.replace_all("\u00a0", " "))
            for name in ("place", "category")
        ),
        key=canonical(rows["sensor"]),
        outside=flags(pl.col("outside")),
    )
    _refuse_contradictions(rows)
    rows, notes_on_positions = _with_positions(rows)
    places = Places(items=_as_places(rows))
    return places, PlacesReceipt(
        places=len(places.items),
        sensors=len(places.sensors),
        categories=len(places.categories),
        sensitive=int(places.is_sensitive.sum()),
        outside=int(places.is_outside.sum()),
        notes=table.notes + notes + notes_on_positions,
        **table.understood(),
    )


def _with_dates(rows: pl.DataFrame, order: DateOrder | None) -> pl.DataFrame:
    """Add `first_date` and `last_date`. A blank means that there is no limit."""
    # Databases write a far year for "no limit".
    rows = rows.with_columns(
        pl.when(~pl.col(column).str.contains(rf"\b(?:{years})\b")).then(column)
        for column, years in (("from", r"0001|1[89]00|1899|1970"), ("until", r"[2-9]999"))
    )
    written = pl.concat([rows["from"], rows["until"]])
    dates = read_dates(written, order)
    for column, name, limit, own in (
        ("from", "first_date", dt.date.min, dates.head(rows.height)),
        ("until", "last_date", dt.date.max, dates.tail(rows.height)),
    ):
        is_unreadable = pl.lit(own).is_null() & ~is_blank(pl.col(column))
        refuse_rows(rows, is_unreadable, f"has no date under {column!r}", _DATE_ADVICE)
        rows = rows.with_columns(own.fill_null(limit).alias(name))
    refuse_rows(rows, pl.col("last_date") < pl.col("first_date"), "ends before it starts")
    return rows


def _with_positions(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Read `floor`, `x` and `y`. A position that is no number is left out, with a note."""
    written = pl.col("x", "y")
    number = written.str.replace(",", ".").cast(pl.Float64, strict=False)
    is_unreadable = ~number.is_finite().fill_null(False) & ~is_blank(written)
    lines = rows.filter(pl.any_horizontal(is_unreadable))["line"]
    floor = one_spelling(rows["floor"].str.slice(0, 256))
    rows = rows.with_columns(
        pl.when(number.is_finite()).then(number),
        floor=pl.when(~is_blank(pl.col("floor"))).then(floor),
    )
    return rows, [f"Line {line}'s x or y is no number, and was ignored." for line in lines[:1]]


def _refuse_contradictions(rows: pl.DataFrame) -> None:
    category = pl.col("category")
    refuse_rows(rows, category != category.first().over("place"), "gives a place a second category")
    place = pl.col("place")
    refuse_rows(
        rows,
        place != place.first().over(pl.lit(canonical(rows["place"]))),
        "spells a place in a second way",
    )
    outside = pl.col("outside")
    refuse_rows(
        rows, outside != outside.first().over("place"), "puts a place both inside and outside"
    )
    distinct = rows.unique(["key", "place", "first_date", "last_date"], keep="first")
    in_order = distinct.sort("key", "first_date", "line")
    overlaps = pl.col("first_date") <= pl.col("last_date").cum_max().shift().over("key")
    advice = " If it changed hands, give each place's dates under 'from' and 'until'."
    refuse_rows(in_order, overlaps, "gives a sensor a second place on the same date", advice)


def _as_places(rows: pl.DataFrame) -> list[Place]:
    # A sensor keeps its first spelling.
    rows = rows.with_columns(pl.col("sensor").first().over("key"))
    is_dated = (pl.col("first_date") > dt.date.min) | (pl.col("last_date") < dt.date.max)
    tenancies = pl.struct("sensor", "first_date", "last_date").filter(is_dated)
    places = rows.group_by(name="place").agg(
        pl.first("category", "outside"),
        pl.col("sensitive").any(),
        pl.mean("x", "y"),
        pl.col("floor").drop_nulls().first(),
        sensors=pl.col("sensor").unique().sort(),
        tenancies=tenancies.unique().sort(),
    )
    return [
        Place(**place)
        for place in places.sort(pl.col("name").str.to_lowercase()).iter_rows(named=True)
    ]


def _sensitive_rows(table: TableFile) -> tuple[pl.Series, list[str]]:
    """Return whether any column marks each row as sensitive, and notes on ignored columns."""
    is_sensitive, notes = pl.repeat(False, table.cells.height, eager=True), []
    for position, heading in enumerate(table.header):
        is_chosen = position in table.columns.get("sensitive", [])
        if (table.is_taken(position) and not is_chosen) or table.is_empty(position):
            continue
        rows = table.cells.select("line", flag=flags(pl.col(str(position))))
        words = ["sensitive"] if is_chosen else _words_of(heading)
        if not any(map(_speaks_of_sensitive, words)):
            if rows["flag"].null_count() == 0 and rows["flag"].any():
                notes.append(
                    f"The column {heading!r} was ignored. If it marks places to hide, call it "
                    "'sensitive'. If it marks the street, call it 'outside'."
                )
            elif table.column(position).drop_nulls().str.contains(_DATE).all():
                notes.append(
                    f"The column {heading!r} was ignored. If it gives the dates of a sensor's "
                    "place, call it 'from' or 'until'."
                )
        elif _plainly_marks_sensitive(words):
            refuse_rows(
                rows, pl.col("flag").is_null(), f"says neither yes nor no under {heading!r}"
            )
            is_sensitive |= rows["flag"]
        else:
            raise InputError(
                f"It is unclear whether the column {heading!r} marks places to hide. If it does, "
                "call it 'sensitive' and write yes for those. If not, remove it."
            )
    return is_sensitive, notes


def _words_of(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"^is(?=sens|priv)", "", spaced))


def _speaks_of_sensitive(word: str) -> bool:
    is_misspelled = bool(get_close_matches(word, ["sensitive", "private", "confidential"], 1, 0.8))
    return is_misspelled or bool(re.match(f"(?:non|not|in|un)?(?:{_SENSITIVE})", word))


def _plainly_marks_sensitive(words: list[str]) -> bool:
    is_negated = words[0] in ("no", "non")
    return not is_negated and all(re.fullmatch(f"{_SENSITIVE}|{_FILLERS}", word) for word in words)
