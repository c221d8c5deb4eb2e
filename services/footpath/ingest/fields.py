"""Which columns of a sightings table hold which field."""

import polars as pl

from footpath.shared.reading.cells import tidy
from footpath.shared.reading.header import DEVICE_NAMES, SENSOR_NAMES, Fields
from footpath.shared.reading.later_headers import blank_later_headers
from footpath.shared.schemas.settings import Columns

_NAMES = {
    "device": DEVICE_NAMES,
    "sensor": f"{SENSOR_NAMES} place location room store",
    "time": "time timestamp datetime ts time_epoch frame.time_epoch epoch unix_time seen_time "
    "seen_at seen_epoch event_time time_ms timestamp_ms start start_time started_at first_seen "
    "entry_time date",
    "date": "date day",
    "rssi": "rssi rssi_dbm signal signal_dbm signal_strength dbm rss radiotap.dbm_antsignal "
    "wlan_radio.signal_dbm",
    "randomized": "randomized randomised random is_random is_randomized random_mac",
    "granted": "granted access_granted is_granted",
    "end": "end end_time ended_at finished_at exit_time last_seen",
    "dwell": "dwell dwell_seconds dwell_s dwell_time duration duration_seconds duration_s",
}


def sighting_fields(columns: Columns) -> Fields:
    given = columns.model_dump(exclude={"date_order"}, exclude_none=True)
    chosen = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
    return Fields(_NAMES, ("device", "time"), chosen)


def name_fields(table: pl.DataFrame, header: list[str], fields: Fields) -> pl.DataFrame:
    """Turn columns that are named by position into one column a field."""
    used = table.select("line", "ragged", *map(str, fields.positions(header)))
    columns = {}
    for name, positions in fields.match(header).items():
        cells = [pl.col(str(position)) for position in positions]
        joint = " " if name in ("time", "end") else "-"
        columns[name] = pl.concat_str(map(tidy, cells), separator=joint) if cells[1:] else cells[0]
    named = blank_later_headers(used, header, fields).select("line", "ragged", **columns)
    if "date" not in named:
        return named
    day = tidy(pl.col("date")).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    clocks = {name: tidy(pl.col(name)) for name in ("time", "end") if name in named}
    return named.with_columns(
        pl.when(clock.str.contains(r"^\d{1,2}[:h]\d\d"))
        .then(day + " " + clock)
        .otherwise(clock)
        .alias(name)
        for name, clock in clocks.items()
    ).drop("date")
