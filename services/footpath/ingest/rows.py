"""From a table's cells to stored sightings: checks, pseudonyms, and counts of what was dropped."""

import numpy as np
import polars as pl

from footpath.shared.domain.clock import DAY_US, SECOND_US
from footpath.shared.domain.identifiers import has_local_bit
from footpath.shared.domain.places import MAX_SENSORS
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import MAX_ID_LENGTH, SIGHTINGS, signal_counts
from footpath.shared.errors import InputError, TooLargeError
from footpath.shared.reading.cells import (
    ROUNDED_CAUSE,
    ROUNDED_NUMBER,
    factorize,
    flags,
    is_blank,
    numbers,
    shape_of,
    tidy,
    without_placeholders,
)
from footpath.shared.reading.times import read_times
from footpath.shared.schemas.api import BadRow
from footpath.shared.schemas.settings import DateOrder
from footpath.shared.schemas.sightings import MAX_EXAMPLES, IngestSummary
from footpath.shared.wording import ADD_TO_SETTINGS

MAX_INTERVAL_DAYS = 366


class _Faults:
    """Records the first thing that is wrong with each row."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self._cells = cells
        self.wrong = np.zeros(cells.height, bool)
        self.examples: list[BadRow] = []

    def add(self, rows: pl.Series | np.ndarray, cause: str, show: str | None = None) -> None:
        if not rows.any():
            return
        rows = rows.fill_null(False).to_numpy() if isinstance(rows, pl.Series) else rows
        rows = rows & ~self.wrong
        self.wrong |= rows
        for row in np.flatnonzero(rows)[:MAX_EXAMPLES].tolist():
            form = shape_of(str(self._cells[show][row] or "")) if show else ""
            detail = f" (it has the form {form!r})" if form else ""
            self.examples.append(BadRow(line=self._cells["line"][row], cause=cause + detail))


def clean(
    cells: pl.DataFrame,
    pseudonyms: Pseudonyms,
    upload_id: str,
    sensor: str | None,
    date_order: DateOrder | None,
) -> tuple[pl.DataFrame, IngestSummary]:
    """Return the readable rows of a frame from `name_fields`, in the stored schema."""
    if "sensor" not in cells and not sensor:
        raise InputError(
            "No column for sensor. Name the sensor that heard this file (--sensor, or sensor= in "
            f'the URL), or name the column. {ADD_TO_SETTINGS}\n[columns]\nsensor = "NAME"'
        )
    cells = _without_empty_rows(
        cells if "sensor" in cells else cells.with_columns(sensor=pl.lit(sensor))
    )
    cells, refused_swipes = _without_refused_swipes(cells)
    faults = _Faults(cells)
    faults.add(cells["ragged"], "it has more cells than the header, or is damaged")
    if "granted" in cells:
        is_unclear = cells.select(_was_granted()).to_series().is_null()
        faults.add(is_unclear, "'granted' says neither yes nor no", show="granted")
    device_codes, devices = _ids(cells["device"], faults)
    sensor_codes, sensors = _ids(cells["sensor"], faults)
    times = read_times(cells["time"], date_order)
    cause = "the time is not Unix seconds or milliseconds, or a date with a time of day"
    faults.add(times["us"].is_null(), cause, show="time")

    local_bit = pl.select(has_local_bit(pl.lit(devices))).to_series().fill_null(False)
    columns = {
        "device": pseudonyms.devices(devices).gather(device_codes),
        "sensor": sensors.cast(pl.Categorical).gather(sensor_codes),
        "time_us": times["us"],
        "time_is_local": times["local"],
        "random": local_bit.gather(device_codes),
        **_lengths(cells, times, date_order, faults),
    }
    if "may_be_wifi" in cells:
        columns["random"] &= cells["may_be_wifi"].fill_null(True)
    if "randomized" in cells:
        columns["random"] |= cells.select(flags(pl.col("randomized"))).to_series().fill_null(False)
    if "trigger" in cells:
        columns["trigger"] = cells["trigger"]
    if "rssi" in cells:
        columns["rssi"] = _signals(cells["rssi"], faults)
    frame = pl.DataFrame(columns).with_columns(upload=pl.lit(upload_id, pl.Categorical))
    frame = frame.match_to_schema(SIGHTINGS, missing_columns="insert")
    frame = frame.filter(~faults.wrong) if faults.wrong.any() else frame
    return frame, _summarise(frame, faults, refused_swipes)


def _was_granted() -> pl.Expr:
    """Return whether the gate opened, or null if the cell is unclear. A blank means that it did."""
    cell = pl.col("granted").cast(pl.String)
    return (
        pl.when(is_blank(cell))
        .then(True)
        .when(
            cell.str.contains(
                r"(?i)\b(?:denied|deny|refused|rejected|failed|invalid|expired|not)\b"
            )
        )
        .then(False)
        .when(cell.str.contains(r"(?i)\b(?:granted|allowed|accepted|ok|success)\b"))
        .then(True)
        .otherwise(flags(cell))
    )


def _without_refused_swipes(cells: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Drop and count the rows in which a gate stayed shut, since nobody went through it."""
    kept = cells.filter(_was_granted().fill_null(True)) if "granted" in cells else cells
    return kept, cells.height - kept.height


def _without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    suspect = pl.col("time").is_null() | pl.col("device").is_null()
    if cells["time"].dtype == pl.String:
        suspect |= pl.col("time").str.ends_with(" ")
    suspects = cells.filter(suspect & ~pl.col("ragged"))
    empty = suspects.filter(tidy(pl.col("time")).is_null(), tidy(pl.col("device")).is_null())
    return cells.filter(~pl.col("line").is_in(empty["line"].implode())) if empty.height else cells


def _ids(cells: pl.Series, faults: _Faults) -> tuple[np.ndarray, pl.Series]:
    codes, distinct = factorize(cells)
    ids = pl.select(tidy(pl.lit(distinct))).to_series()
    if cells.name == "device":
        ids = pl.select(without_placeholders(pl.lit(ids))).to_series()
    for wrong, cause in (
        (ids.is_null(), "is blank"),
        (ids.str.contains(ROUNDED_NUMBER), ROUNDED_CAUSE),
        (ids.str.contains("[\0\ufffd]"), "is not UTF-8 text"),
        (ids.str.len_chars() > MAX_ID_LENGTH, f"is over {MAX_ID_LENGTH} characters"),
    ):
        if wrong.any():
            faults.add(wrong.gather(codes), f"the {cells.name} {cause}")
    return codes, ids


def _filled(cells: pl.Series) -> pl.Series:
    return ~pl.select(is_blank(pl.lit(cells.cast(pl.String)))).to_series()


def _signals(cells: pl.Series, faults: _Faults) -> pl.Series:
    values = cells.cast(pl.Float32, strict=False)
    if values.null_count() > cells.null_count():
        codes, distinct = factorize(cells)
        # After the first signal, tshark lists one for each antenna.
        bare = distinct.str.replace(r'(?i)\s*(dbm?)?(,\s*-\d+)*"?\s*$', "").alias("rssi")
        read = numbers(bare).cast(pl.Float32)
        wrong = read.is_null() & _filled(distinct)
        faults.add(wrong.gather(codes), "the signal is not a number", show="rssi")
        values = read.gather(codes)
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def _lengths(
    cells: pl.DataFrame, times: pl.DataFrame, date_order: DateOrder | None, faults: _Faults
) -> dict[str, pl.Series]:
    """Return the columns that make a sighting an interval."""
    columns: dict[str, pl.Series] = {}
    too_long = f"it lasts over {MAX_INTERVAL_DAYS} days"
    if "end" in cells:
        ends = read_times(cells["end"], date_order)
        if ends["us"].null_count() > cells["end"].null_count():
            faults.add(ends["us"].is_null() & _filled(cells["end"]), "the end is not a time", "end")
        length = ends["us"] - times["us"]
        faults.add((length < 0) & (ends["local"] == times["local"]), "it ends before it starts")
        faults.add(length > MAX_INTERVAL_DAYS * DAY_US, too_long)
        columns.update(end_us=ends["us"], end_is_local=ends["local"])
    if "dwell" in cells:
        seconds = _seconds(cells["dwell"], faults)
        faults.add(seconds < 0, "the dwell is negative")
        faults.add(seconds > MAX_INTERVAL_DAYS * DAY_US / SECOND_US, too_long)
        columns["dwell_us"] = (seconds * SECOND_US).round().cast(pl.Int64, strict=False)
    return columns


def _seconds(cells: pl.Series, faults: _Faults) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / SECOND_US
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        clock = cells.str.extract_groups(r"^\s*(\d+):(\d\d):(\d\d(?:\.\d+)?)\s*$").struct.unnest()
        hours, minutes, seconds = (part.cast(pl.Float64) for part in clock)
        values = numbers(cells).fill_null(hours * 3600 + minutes * 60 + seconds)
        faults.add(values.is_null() & _filled(cells), "the dwell is not in seconds", show="dwell")
    return values.fill_nan(None)


def _summarise(frame: pl.DataFrame, faults: _Faults, refused_swipes: int) -> IngestSummary:
    sensors = frame["sensor"].unique().cast(pl.String)
    if len(sensors) > MAX_SENSORS:
        raise TooLargeError(
            f"The file names over {MAX_SENSORS:,} sensors, the limit. Is the sensor column right?"
        )
    return IngestSummary(
        rows_read=len(faults.wrong) + refused_swipes,
        refused_swipes=refused_swipes,
        rows_unreadable=int(faults.wrong.sum()),
        examples=sorted(faults.examples, key=lambda example: example.line)[:MAX_EXAMPLES],
        sensors=sensors.sort().to_list(),
        local_times=int((frame["time_is_local"] | frame["end_is_local"]).sum()),
        **signal_counts(frame),
    )
