"""Finding the sensors that fell silent, were never heard, or were heard with no place."""

import datetime as dt

import numpy as np
import polars as pl

from footpath.sessionizer.stays import number_values
from footpath.shared.domain.clock import date_of
from footpath.shared.domain.places import NO_PLACE, Places, access_points, sensor_keys
from footpath.shared.schemas.report import Silence
from footpath.shared.schemas.stay_table import TableInputs

# A sensor fell silent if it is heard on most days, and should have logged this many sightings.
_MISSED_SIGHTINGS, _USUAL_SHARE_OF_DAYS = 30, 0.8


def find_silences(heard: pl.DataFrame, inputs: TableInputs) -> list[Silence]:
    """Return each sensor's longest silence. `heard` is the table's SENSOR_DAYS."""
    places, sensors = inputs.places, inputs.ingested.sensors
    spelling = dict(zip(reversed(sensor_keys(sensors)), reversed(sensors), strict=True))
    spans = _longest_silences(heard)
    names = sorted(spelling[key] for key in spans.keys() & spelling.keys())
    may_be_named = places.knows(names) & ~places.hides(names)
    silences = [
        Silence(sensor=name, since=spans[key][0], back_on=spans[key][1])
        for name, key, shown in zip(names, sensor_keys(names), may_be_named, strict=True)
        if shown
    ]
    listed = places.visible.sensors
    known = {key.casefold() for key in [*spelling, *sensor_keys(access_points(sensors))]}
    return silences + [
        Silence(sensor=name, since=None, back_on=None)
        for name, key, hidden in zip(
            listed, sensor_keys(access_points(listed)), places.hides(listed), strict=True
        )
        if key.casefold() not in known and not hidden
    ]


def _longest_silences(heard: pl.DataFrame) -> dict[str, tuple[dt.date, dt.date | None]]:
    """Return (first silent date, date heard again) by sensor key.

    Silences are counted in the days on which the venue logged anything.
    """
    days, position = np.unique(heard["day"].to_numpy(), return_inverse=True)
    logged_before = np.r_[0, np.bincount(position, heard["sightings"].to_numpy()).cumsum()]
    by_sensor = heard.with_columns(position=position).group_by("sensor")
    found = {}
    for sensor, heard_on, total in by_sensor.agg(
        pl.col("position").sort(), pl.sum("sightings")
    ).rows():
        lengths = np.diff([*heard_on, len(days)]) - 1
        first, length = heard_on[lengths.argmax()] + 1, int(lengths.max())
        meanwhile = logged_before[first + length] - logged_before[first]
        is_regular = len(heard_on) >= _USUAL_SHARE_OF_DAYS * (len(days) - length - heard_on[0])
        is_missed = total * meanwhile >= _MISSED_SIGHTINGS * (logged_before[-1] - meanwhile)
        if is_regular and is_missed:
            back_on = date_of(days[first + length]) if first + length < len(days) else None
            found[sensor] = date_of(days[first]), back_on
    return found


def find_vacancies(heard: pl.DataFrame, places: Places) -> list[str]:
    """Return the listed sensors that were heard on a date when they had no place."""
    codes, keys = number_values(heard["sensor"])
    has_no_place = places.locate(keys.to_list(), codes, heard["day"].to_numpy()) == NO_PLACE
    unplaced = heard["sensor"].filter(has_no_place).unique().to_list()
    vacant = {key.casefold() for key in [*unplaced, *sensor_keys(access_points(unplaced))]}
    listed = places.visible.sensors
    return [
        name
        for name, key, is_hidden in zip(
            listed, sensor_keys(listed), places.hides(listed), strict=True
        )
        if key.casefold() in vacant and not is_hidden
    ]
