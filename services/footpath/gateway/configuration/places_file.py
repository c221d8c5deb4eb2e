"""Reading a places file."""

import re
from difflib import get_close_matches

import polars as pl

from footpath.shared.domain.identifiers import canonical
from footpath.shared.domain.places import MAX_SENSORS, Place, Places
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import ROUNDED_CAUSE, ROUNDED_NUMBER, flags, one_spelling
from footpath.shared.reading.header import SENSOR_NAMES, Fields
from footpath.shared.reading.whole_table import Table, read_table, refuse_rows

MAX_PLACES_BYTES = 16 << 20
_NAMES = {
    "sensor": f"{SENSOR_NAMES} mac",
    "place": "place place_name store store_name shop shop_name tenant room location name zone area",
    "category": "category place_category store_category type kind sector",
}
_REQUIRED = ("sensor", "place", "category")
# A heading is that of the flag if it has one of these words, and otherwise only those of _FILLERS.
_SENSITIVE = (
    r"sensitiv\w*|sensib\w*|sensível|priv[aeé]\w*|confiden\w*|hidden|hide|restricted|vertraulich"
    r"|gevoelig"
)
_FILLERS = (
    r"is|it|a|flag|place|location|area|zone|site|store|mark|marked|as|or|yes|no|y|n|true|false"
    r"|oui|non|o|ja|nein|j|si|sí|x|0|1"
)


def read_places(content: bytes) -> tuple[Places, list[str]]:
    """Return the places, and notes for the user."""
    table = read_table(content, Fields(_NAMES, _REQUIRED), MAX_PLACES_BYTES)
    is_sensitive, notes = _sensitive_rows(table)
    rows = table.cells.select("line", *map(table.field, _NAMES), sensitive=is_sensitive)
    if rows.height > MAX_SENSORS:
        raise TooLargeError(f"The file has {rows.height:,} rows; the limit is {MAX_SENSORS:,}.")
    for name in _REQUIRED:
        refuse_rows(rows, pl.col(name).is_null(), f"has no {name}")
        refuse_rows(rows, pl.col(name).str.len_chars() > 256, f"has a {name} over 256 characters")
    sensor = pl.col("sensor")
    refuse_rows(rows, sensor.str.contains(ROUNDED_NUMBER), f"has a sensor that {ROUNDED_CAUSE}")
    rows = rows.with_columns(
        one_spelling(rows["place"]),
        one_spelling(rows["category"]),
        key=canonical(sensor),
    )
    for name, owner, cause in (
        ("place", "key", "gives a sensor a second place"),
        ("category", "place", "gives a place a second category"),
    ):
        refuse_rows(rows, pl.col(name) != pl.col(name).first().over(owner), cause)
    places = (
        rows.with_columns(pl.col("sensitive").any().over("key"))
        .unique("key", keep="first")
        .group_by(name="place")
        .agg(pl.first("category"), pl.col("sensitive").any(), sensors=sensor.sort())
        .sort(pl.col("name").str.to_lowercase())
    )
    return Places(items=[Place(**place) for place in places.iter_rows(named=True)]), notes


def _sensitive_rows(table: Table) -> tuple[pl.Series, list[str]]:
    """Return whether any column marks each row as sensitive, and notes on ignored flags."""
    is_sensitive, notes = pl.repeat(False, table.cells.height, eager=True), []
    for position, heading in enumerate(table.header):
        if position in table.columns.values() or table.is_empty(position):
            continue
        rows = table.cells.select("line", flag=flags(pl.col(str(position))))
        words = _words_of(heading)
        if not any(map(_speaks_of_sensitive, words)):
            if rows["flag"].null_count() == 0 and rows["flag"].any():
                notes.append(
                    f"The column {heading!r} was ignored. To hide places, call it 'sensitive'."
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
