"""From a table's cells to stored sightings: checks, pseudonyms, and counts of what was dropped."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from footpath.shared.domain.clock import DAY_US, date_of, days_of
from footpath.shared.domain.places import MAX_SENSORS, Places
from footpath.shared.domain.pseudonyms import Pseudonyms
from footpath.shared.domain.sightings import SIGHTINGS, signal_counts
from footpath.shared.errors import TooLargeError
from footpath.shared.reading.cells import factorize, flags, is_blank, numbers, tidy
from footpath.shared.reading.layouts import Layout
from footpath.shared.reading.times import TimeRules
from footpath.shared.schemas.api import Understood
from footpath.shared.schemas.sightings import MAX_EXAMPLES, IngestRequest, IngestSummary, Reading
from footpath.shared.sighting_files.faults import Faults
from footpath.shared.sighting_files.fields import sighting_fields
from footpath.shared.sighting_files.ids import read_devices, read_logins, read_sensors
from footpath.shared.sighting_files.intervals import read_intervals

_NO_LAYOUT = Layout("", "", is_of_clients=False)
_NO_SIGNAL = r"(?i)^\W*(?:none|nil|unknown|undefined|value|ref|num|div/0|n\.a)?\W*$"


def time_rules(reading: Reading, request: IngestRequest) -> TimeRules:
    name = _name_of(reading, "time")
    says_utc = re.search(r"(?:\b|_)(?:UTC|GMT|utc|gmt)\)?$|[a-z](?:Utc|UTC)$", name)
    written_in = "UTC" if says_utc else request.columns.timezone
    return TimeRules(reading.date_order, request.timezone, written_in)


def _name_of(reading: Reading, field: str) -> str:
    return reading.header[reading.columns[field][0]].strip() if field in reading.columns else ""


@dataclass
class Cleaner:
    """Makes stored sightings of one upload's cells."""

    request: IngestRequest
    pseudonyms: Pseudonyms
    upload_id: str
    places: Places | None = None

    def clean(self, cells: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, IngestSummary]:
        """Return the readable rows of a frame from `name_fields`, in the stored schema."""
        layout = sighting_fields(self.request.columns).layout_of(reading.header) or _NO_LAYOUT
        if "sensor" not in cells:
            cells = cells.with_columns(sensor=pl.lit(reading.sensor, pl.String))
        if "device" not in cells and "login" not in cells:
            cells = cells.with_columns(device=pl.lit(None, pl.String))
        cells, not_sightings = _without_other_records(cells, layout)
        cells = _without_empty_rows(cells)
        cells, refused_swipes = _without_refused_swipes(cells)
        faults = Faults(cells)
        faults.add(cells["ragged"], "it has more cells than the header, or is damaged")
        if "granted" in cells:
            is_unclear = cells.select(_was_granted()).to_series().is_null()
            faults.add(is_unclear, "'granted' says neither yes nor no", show="granted")

        columns = self._who(cells, layout, faults)
        has_suffix = layout.has_network_suffix and self.request.columns.sensor is None
        columns["sensor"] = read_sensors(cells, has_suffix, self.places, faults)
        if self.request.columns.time or self.request.columns.end:
            # The layout knows nothing of columns that the settings choose.
            layout = replace(layout, time_is_end=False, trusts_dwell=False)
        rules, dwell_column = time_rules(reading, self.request), _name_of(reading, "dwell")
        columns |= read_intervals(cells, rules, dwell_column, layout, faults)
        if "trigger" in cells:
            columns["trigger"] = cells["trigger"]
        if "rssi" in cells:
            columns["rssi"] = _signals(cells["rssi"], faults)
        frame = pl.DataFrame(columns).with_columns(upload=pl.lit(self.upload_id, pl.Categorical))
        frame = frame.match_to_schema(SIGHTINGS, missing_columns="insert")
        frame = frame.filter(~faults.wrong) if faults.wrong.any() else frame

        summary = _summarise(frame, faults, self.request.timezone or "UTC")
        summary.refused_swipes, summary.not_sightings = refused_swipes, not_sightings
        summary.rows_read += refused_swipes + not_sightings
        return frame, summary

    def _who(self, cells: pl.DataFrame, layout: Layout, faults: Faults) -> dict[str, pl.Series]:
        """Return the columns `device`, `random` and perhaps `login`."""
        logins = read_logins(cells["login"], self.pseudonyms) if "login" in cells else None
        if logins is not None and "device" not in cells:
            # A log that names no devices has one for each login.
            faults.add(logins.is_null(), "the login is blank")
            return {"device": logins}
        devices, is_random = read_devices(cells["device"], self.pseudonyms, faults)
        if "may_be_wifi" in cells:
            is_random &= cells["may_be_wifi"].fill_null(True)
        if "randomized" in cells:
            is_random |= cells.select(flags(pl.col("randomized"))).to_series().fill_null(False)
        if layout.is_of_clients or layout.is_bluetooth:
            is_random &= False
        columns = {"device": devices, "random": is_random}
        return columns if logins is None else columns | {"login": logins}


def _without_other_records(cells: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, int]:
    """Drop and count the rows that a layout says are not about a visitor's device."""
    if not layout.not_a_sighting or "record_kind" not in cells:
        return cells, 0
    pattern = f"(?i)^(?:{layout.not_a_sighting[1]})$"
    kept = cells.filter(~tidy(pl.col("record_kind")).str.contains(pattern).fill_null(False))
    return kept, cells.height - kept.height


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
    time, device = pl.col("time"), pl.col("device" if "device" in cells else "login")
    may_be_empty = time.is_null() | device.is_null()
    if cells["time"].dtype == pl.String:
        may_be_empty |= time.str.ends_with(" ")
    if not cells.select(may_be_empty.any()).item():
        return cells
    rows = cells.with_row_index("row").filter(may_be_empty & ~pl.col("ragged"))
    empty = rows.filter(tidy(time).is_null(), tidy(device).is_null())["row"]
    return cells.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(empty.implode()))


def _signals(cells: pl.Series, faults: Faults) -> pl.Series:
    values = cells.cast(pl.Float32, strict=False)
    if values.null_count() > cells.null_count():
        codes, distinct = factorize(cells)
        # After the first signal, tshark lists one for each antenna.
        bare = distinct.str.replace(r'(?i)\s*(dbm?)?(,\s*-\d+)*"?\s*$', "").alias("rssi")
        read = numbers(bare.str.strip_prefix("'")).cast(pl.Float32)
        is_unknown = is_blank(pl.lit(distinct)) | pl.lit(distinct).str.contains(_NO_SIGNAL)
        wrong = read.is_null() & ~pl.select(is_unknown).to_series()
        faults.add(wrong.gather(codes), "the signal is not a number", show="rssi")
        values = read.gather(codes)
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def _summarise(frame: pl.DataFrame, faults: Faults, zone: str) -> IngestSummary:
    sensors = frame["sensor"].unique().cast(pl.String)
    if len(sensors) > MAX_SENSORS:
        raise TooLargeError(
            f"The file names over {MAX_SENSORS:,} sensors, the limit. Is the sensor column right?"
        )
    return IngestSummary(
        rows_read=len(faults.wrong),
        rows_unreadable=int(faults.wrong.sum()),
        examples=sorted(faults.examples, key=lambda example: example.line)[:MAX_EXAMPLES],
        sensors=sensors.sort().to_list(),
        local_times=int((frame["time_is_local"] | frame["end_is_local"]).sum()),
        understood=dates_covered(frame, zone),
        **signal_counts(frame),
    )


def dates_covered(sightings: pl.DataFrame, zone: str) -> Understood:
    """Return the venue's first and last date on which any of the sightings starts."""
    if sightings.is_empty():
        return Understood()
    time_us = sightings["time_us"]
    extremes = sightings[[time_us.arg_min() or 0, time_us.arg_max() or 0]]
    written = extremes["time_us"].to_numpy()
    days = np.where(extremes["time_is_local"], written // DAY_US, days_of(written, zone))
    return Understood(first_date=date_of(days.min()), last_date=date_of(days.max()))
