"""From stored sightings and the people file to visitors and their stays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from footpath.sessionizer.clock import pair_triggers, resolve_times
from footpath.sessionizer.rules import apply_rules
from footpath.sessionizer.stays import find_stays, number_values, signal_dbm
from footpath.shared.domain.draws import draws_for
from footpath.shared.domain.places import Places, sensor_keys
from footpath.shared.domain.pseudonyms import as_text
from footpath.shared.domain.stays import DAY_US, STATED, number_visits, wall_clock_us, with_stays
from footpath.shared.schemas.settings import VenueSettings
from footpath.shared.schemas.tasks import AnalysisSpec


@dataclass
class Sessions:
    """`stays` refer to `visitors` by row, and include those at sensitive places."""

    visitors: pl.DataFrame
    stays: pl.DataFrame
    counts: dict[str, Any]
    # Sightings by sensor and day, before any was left out.
    heard: pl.DataFrame
    # Fixed and staff devices, which a few minutes of sightings would not reveal.
    ignored: pl.Series


def find_sessions(sightings: pl.DataFrame, people: pl.DataFrame, spec: AnalysisSpec) -> Sessions:
    places, settings = spec.all_places, spec.settings
    sightings, unclear = resolve_times(sightings, settings.zone)
    device, distinct = number_values(sightings["device"])
    devices = distinct.to_frame().join(
        people.select("device", "visitor"), "device", "left", maintain_order="left"
    )
    strangers = devices.filter(pl.col("visitor").is_null()).select(visitor="device")
    customers = people.drop("device").unique("visitor", maintain_order=True)
    visitors = pl.concat([customers, strangers], how="diagonal")
    row_of_device = _positions(devices["visitor"].fill_null(devices["device"]), visitors["visitor"])

    which, sensors = number_values(sightings["sensor"])
    names = sensors.cast(pl.String).to_list()
    known = {key: n for n, key in reversed(list(enumerate(sensor_keys(spec.ingested.sensors))))}
    # A sensor that no upload named gets a number past theirs.
    past = len(spec.ingested.sensors)
    numbers = [known.setdefault(key, past + len(known)) for key in sensor_keys(names)]
    numbered = sightings.with_columns(
        device=device,
        sensor=pl.Series(numbers, dtype=pl.UInt32).gather(which),
        place=pl.Series(places.locate(names)).gather(which),
    )
    day = wall_clock_us(numbered["time_us"].to_numpy(), settings.zone) // DAY_US
    heard = numbered.select("sensor", day=day).group_by("sensor", "day").len()
    counts: dict[str, Any] = {}
    ignored = np.zeros(len(distinct), bool)
    if numbered.height:
        keep, ignored, counts = apply_rules(
            numbered, devices["visitor"].is_not_null().to_numpy(), settings
        )
        numbered = numbered.filter(keep)
    numbered = numbered.with_columns(
        row=row_of_device.gather(numbered["device"]), signal=signal_dbm(settings.rssi_scale)
    )
    counts.update(rows_kept=numbered.height, times_in_a_clock_change=unclear)
    return Sessions(
        visitors,
        find_stays(pair_triggers(numbered), settings),
        counts,
        heard,
        distinct.filter(ignored),
    )


def _positions(values: pl.Series, distinct: pl.Series) -> pl.Series:
    numbers = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return values.replace_strict(distinct, numbers, return_dtype=pl.UInt32).cast(pl.UInt32)


def for_later_stages(
    visitors: pl.DataFrame, stays: pl.DataFrame, places: Places, settings: VenueSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The frames described in `footpath.shared.domain.stays`. Sensitive places end here."""
    stays = number_visits(stays.filter(~places.is_sensitive[stays["place"].to_numpy()]), settings)
    row = stays["row"].to_numpy()
    visits, fingerprint = np.zeros(visitors.height, np.uint32), np.zeros(visitors.height, np.uint64)
    np.maximum.at(visits, row, stays["visit"].to_numpy())
    np.add.at(fingerprint, row, _scramble(stays))

    enrolled = pl.col("customer_id").is_not_null()
    visitors = visitors.with_columns(
        visits=visits, fingerprint=fingerprint, enrolled=enrolled
    ).with_row_index("row")
    visitors = visitors.filter(pl.col("enrolled") | (pl.col("visits") > 0))
    if settings.consent == "everyone":
        visitors = visitors.with_columns(
            pl.col("customer_id").fill_null(as_text(visitors["visitor"]))
        )
    visitors = visitors.sort("customer_id", "fingerprint", nulls_last=True)
    visitors = visitors.with_columns(lot=_lots(visitors, settings.seed))
    visitors, stays = with_stays(visitors, stays)
    columns = [
        "visitor",
        "customer_id",
        "enrolled",
        "visits",
        "fingerprint",
        "lot",
        f"^{STATED}(?s:.*)$",
    ]
    return visitors.select(columns), stays


def _lots(visitors: pl.DataFrame, seed: int) -> pl.Series:
    """A fair draw for each visitor, which puts them in a fold: from the customer's id, if any."""
    drawn = draws_for(visitors.filter("enrolled")["customer_id"], str(seed))
    return visitors["fingerprint"].clone().scatter(visitors["enrolled"].arg_true(), drawn)


def _scramble(stays: pl.DataFrame) -> np.ndarray:
    """A hash of each stay that, unlike polars', is the same in every version."""
    mixed = np.zeros(stays.height, np.uint64)
    for name in ("place", "start_us", "end_us"):
        mixed = (mixed + stays[name].to_numpy().astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed
