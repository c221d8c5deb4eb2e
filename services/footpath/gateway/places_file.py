"""Reading a places file."""

import polars as pl

from footpath.shared.errors import TooLargeError
from footpath.shared.identifiers import canonical
from footpath.shared.places import MAX_SENSORS, Place, Places
from footpath.shared.reading.cells import ROUNDED_CAUSE, ROUNDED_NUMBER, flags, one_spelling
from footpath.shared.reading.header import SENSOR_NAMES, Fields
from footpath.shared.reading.whole_table import read_table, refuse_rows

MAX_PLACES_BYTES = 16 << 20
_NAMES = {
    "sensor": f"{SENSOR_NAMES} mac",
    "place": "place place_name store store_name shop shop_name tenant room location name zone area",
    "category": "category place_category store_category type kind sector",
    "sensitive": "sensitive is_sensitive",
}
_REQUIRED = ("sensor", "place", "category")


def read_places(content: bytes) -> Places:
    table = read_table(content, Fields(_NAMES, _REQUIRED), MAX_PLACES_BYTES)
    rows = table.cells.select("line", *map(table.field, _NAMES))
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
        sensitive=flags(pl.col("sensitive")),
        key=canonical(sensor),
    )
    refuse_rows(rows, pl.col("sensitive").is_null(), "says neither yes nor no under 'sensitive'")
    for name, owner, cause in (
        ("place", "key", "gives a sensor a second place"),
        ("category", "place", "gives a place a second category"),
    ):
        refuse_rows(rows, pl.col(name) != pl.col(name).first().over(owner), cause)
    places = (
        rows.unique("key", keep="first")
        .group_by(name="place")
        .agg(pl.first("category"), pl.col("sensitive").any(), sensors=sensor.sort())
        .sort(pl.col("name").str.to_lowercase())
    )
    return Places(items=[Place(**place) for place in places.iter_rows(named=True)])
