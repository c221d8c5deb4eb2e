"""Stays from a frame in memory, with no server."""

from typing import Any

import numpy as np
import polars as pl

from footpath.sessionizer._kernels import renumber
from footpath.sessionizer.stays import as_array, find_stays, is_weak, number_values, signal_dbm
from footpath.shared.domain.clock import SECOND_US, to_instants
from footpath.shared.domain.frames import as_polars
from footpath.shared.domain.identifiers import canonical
from footpath.shared.domain.places import Places
from footpath.shared.domain.sightings import check_readable, signal_counts
from footpath.shared.errors import InputError, validated
from footpath.shared.reading.cells import as_written
from footpath.shared.reading.times import from_unix
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.sightings import IngestSummary
from footpath.shared.threads import map_threads

_OPTIONS = (
    "timezone",
    "sensor_kind",
    "rssi_scale",
    "min_rssi",
    "stay_gap_minutes",
    "min_stay_seconds",
    "visit_gap_minutes",
)


def sessionize(sightings: Any, **settings: Any) -> pl.DataFrame:
    """Find stays: `device`, `place`, and `start` and `end` in Unix seconds.

    `sightings` is a pandas or polars frame with `device`, `sensor` and `time` (Unix seconds or
    milliseconds, or datetimes), and may have `rssi`, and `end` or `dwell`. Each sensor is a place,
    and no device is left out. `settings` are the keys of venue.toml that shape stays, such as
    `min_stay_seconds=30`. Datetimes with no zone need `timezone`.
    """
    sightings, venue = as_polars(sightings, "sightings"), validated(VenueSettings, settings)
    _check_options(settings, venue, sightings)
    _check(sightings)
    if venue.min_rssi is not None:
        sightings = sightings.filter(~is_weak(venue))
    prepared: list[Any] = map_threads(
        lambda prepare: prepare(),
        [
            lambda: _number_devices(sightings["device"]),
            lambda: _number_places(sightings["sensor"]),
            lambda: (_instants(sightings["time"].rechunk(), venue), _signal(sightings, venue)),
        ],
    )
    (row, devices), (place, places), (time_us, signal) = prepared
    numbered = pl.DataFrame({"row": row, "place": place, "time_us": time_us})
    numbered = numbered.with_columns(signal=signal, end_us=pl.lit(None, pl.Int64))
    if "dwell" in sightings:
        dwell = sightings["dwell"]
        if dwell.dtype == pl.Duration:
            dwell = dwell.dt.total_seconds(fractional=True)
        dwell = dwell.cast(pl.Float64).fill_nan(None)
        numbered = numbered.with_columns(
            end_us=pl.col("time_us") + (dwell * SECOND_US).round().cast(pl.Int64)
        )
    if "end" in sightings:
        numbered = numbered.with_columns(
            end_us=pl.coalesce(_instants(sightings["end"], venue), "end_us")
        )
    if (
        numbered["end_us"].null_count() < numbered.height
        and (numbered["end_us"] < numbered["time_us"]).any()
    ):
        raise InputError("A sighting ends before it starts.")
    stays = find_stays(numbered, venue)
    return pl.DataFrame(
        {
            "device": devices.gather(stays["row"]),
            "place": places.gather(stays["place"]),
            "start": stays["start_us"].to_numpy() / SECOND_US,
            "end": stays["end_us"].to_numpy() / SECOND_US,
        }
    )


def _number_devices(ids: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return each row's position among the devices, which are sorted and have one spelling each."""
    codes, distinct = number_values(ids)
    texts = as_written(distinct).to_frame("id")
    spelled = texts.select(pl.min("id").over(pl.lit(canonical(texts["id"])))).to_series()
    return renumber(codes, as_array(spelled.rank("dense") - 1, np.int32)), spelled.unique().sort()


def _number_places(sensors: pl.Series) -> tuple[np.ndarray, pl.Series]:
    codes, distinct = number_values(sensors)
    places = Places.one_for_each(names := as_written(distinct).to_list())
    place = renumber(
        codes, as_array(pl.Series([own[0].place for own in places.assignments(names)]), np.int32)
    )
    return place, pl.Series(places.names, dtype=pl.String)


def _check_options(given: dict[str, Any], venue: VenueSettings, sightings: pl.DataFrame) -> None:
    if others := [name for name in given if name not in _OPTIONS]:
        raise InputError(
            f"sessionize would ignore {others[0]}. It takes {', '.join(_OPTIONS)}. "
            "For a whole analysis, use footpath.notebook.analyse."
        )
    if "visit_gap_minutes" in given and venue.sensor_kind != "gate":
        raise InputError("visit_gap_minutes shapes stays only with sensor_kind='gate'.")
    if "rssi" not in sightings and (venue.min_rssi is not None or venue.rssi_scale != "dbm"):
        raise InputError("min_rssi and rssi_scale need a column 'rssi'.")


def _check(sightings: pl.DataFrame) -> None:
    for name in ("device", "sensor", "time"):
        if name not in sightings:
            raise InputError(f"No column {name!r}. Columns found: {', '.join(sightings.columns)}.")
        if blanks := sightings[name].null_count():
            raise InputError(f"The column {name!r} is blank in {blanks} rows.")


def _signal(sightings: pl.DataFrame, venue: VenueSettings) -> pl.Series | pl.Expr:
    if "rssi" not in sightings:
        return pl.lit(None, pl.Float32)
    rssi = sightings.select(pl.col("rssi").cast(pl.Float32)).rechunk()
    if (rssi["rssi"] > 0).any():
        check_readable(IngestSummary(**signal_counts(rssi)), venue)
    return rssi.select(signal_dbm(venue.rssi_scale).fill_null(np.nan)).to_series()


def _instants(times: pl.Series, venue: VenueSettings) -> pl.Series:
    if isinstance(times.dtype, pl.Datetime):
        if not times.dtype.time_zone and not venue.timezone:
            raise InputError(
                f"The column {times.name!r} has no time zone. Say which clock it was read from, "
                "such as timezone='Europe/Paris' or timezone='UTC'."
            )
        written = times.dt.epoch("us")
        return written if times.dtype.time_zone else to_instants(written, venue.zone)[0]
    if times.null_count() == len(times):
        return times.cast(pl.Int64)
    if not times.dtype.is_numeric() or (times.dtype.is_float() and not times.is_finite().all()):
        raise InputError(f"The column {times.name!r} must hold Unix times or datetimes.")
    return from_unix(times)
