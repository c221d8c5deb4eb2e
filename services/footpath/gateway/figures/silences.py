"""Finding the runs of days on which a sensor heard nothing, although it should have.

A sensor's usual traffic is its share of the devices that the other sensors hear. Devices are
counted, not sightings, since one lingering phone makes many of those. A run's **surprise** is minus
the log of the chance that a working sensor would have heard nobody in it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.gateway.stays.daily_totals import devices_by_sensor
from footpath.gateway.stays.history import History
from footpath.shared.domain.clock import weekday_of
from footpath.shared.domain.places import sensor_keys

# A working sensor is this surprising about once in a million runs.
_LEAST_SURPRISE = 14
# Sensors that fall silent together, for some days, need less each.
_GROUP_SIZE, _GROUP_DAYS, _MEMBER_SURPRISE, _GROUP_SURPRISE = 4, 3, 2.5, 40
# A sensor's share is taken from this many days on either side of a run.
_NEARBY_DAYS = 28


@dataclass
class Heard:
    """Tables with a row for each sensor, and a column for each of the `days` that have data."""

    days: np.ndarray
    # Each sensor's id as it was sent, or None if it must not be named.
    names: list[str | None]
    devices: np.ndarray
    # Whether the sensor had a place, and had been heard by then.
    is_due: np.ndarray
    # The position of its place among those that are shown, or -1.
    place: np.ndarray

    @classmethod
    def of(cls, history: History) -> Heard:
        table, reader = history.reader.table, history.reader
        rows = devices_by_sensor(history).filter(~pl.col("day").is_in(table.stray_days))
        days, column = np.unique(rows["day"].to_numpy(), return_inverse=True)
        sensors = rows["sensor"].unique().sort()
        places = table.inputs.places
        keys = sensors.filter(places.knows(sensors.to_list())).to_list()
        row = rows["sensor"].replace_strict(keys, range(len(keys)), default=-1).to_numpy()
        devices = np.zeros((len(keys), len(days)), np.float32)
        devices[row[row >= 0], column[row >= 0]] = rows["devices"].to_numpy()[row >= 0]

        every_row, every_day = np.repeat(np.arange(len(keys)), len(days)), np.tile(days, len(keys))
        located = places.locate(keys, every_row, every_day).reshape(devices.shape)
        shown = {place_id: position for position, place_id in enumerate(history.places.ids)}
        positions = np.array([*(shown.get(place_id, -1) for place_id in places.ids), -1], np.int16)
        sent = table.inputs.ingested.sensors[::-1]
        spelling = dict(zip(sensor_keys(sent), sent, strict=True))
        is_hidden = reader.hides_sensors(keys)
        return cls(
            days=days,
            names=[
                None if hide else spelling.get(key, key)
                for key, hide in zip(keys, is_hidden, strict=True)
            ],
            devices=devices,
            is_due=(located >= 0) & (devices.cumsum(axis=1) > 0),
            place=positions[located],
        )

    def residuals(self) -> np.ndarray:
        """Return how far each count lies from the usual, in Poisson deviations. It is 0 if none."""
        is_heard = self.devices > 0
        traffic = self.devices.sum(axis=0) * is_heard
        usual = traffic * (self.devices.sum(axis=1) / np.maximum(traffic.sum(axis=1), 1))[:, None]
        return (self.devices - usual) / np.sqrt(np.maximum(usual, 1))


class Silence(NamedTuple):
    """Some rows of `Heard`, and the first and the last column in which they were all silent."""

    rows: list[int]
    first: int
    last: int


def find_silences(heard: Heard) -> list[Silence]:
    row, first, stop, surprise = _silent_runs(heard)
    found, is_left = [], surprise > _MEMBER_SURPRISE
    for seed in np.argsort(-surprise, kind="stable")[: is_left.sum()]:
        if not is_left[seed] or surprise[seed] < _GROUP_SURPRISE / len(heard.names):
            continue
        # A quiet sensor may last have heard someone days before its floor went down.
        ends_with_it = is_left & (stop == stop[seed])
        group = ends_with_it & (first >= first[seed] - 7) & (first <= first[seed] + 2)
        is_long = stop[seed] - first[group].max() >= _GROUP_DAYS
        if not (is_long and group.sum() >= _GROUP_SIZE and surprise[group].sum() > _GROUP_SURPRISE):
            group = ends_with_it & (first == first[seed]) & (surprise > _LEAST_SURPRISE)
        if group.any():
            is_left &= ~group
            found.append(Silence(row[group].tolist(), int(first[group].max()), int(stop[seed]) - 1))
    return found


def _silent_runs(heard: Heard) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each run's row, first column, the column after its last, and its surprise."""
    devices, columns = heard.devices, len(heard.days)
    edges = np.diff(((devices == 0) & heard.is_due).astype(np.int8), prepend=0, append=0)
    (row, first), stop = np.nonzero(edges == 1), np.nonzero(edges == -1)[1]
    others = (devices.sum(axis=0) - devices) * heard.is_due
    others *= _openness(heard, others)

    def sums(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a table's sums over each run, and over the days near it."""
        so_far = np.pad(table.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
        low, high = (first - _NEARBY_DAYS).clip(0), (stop + _NEARBY_DAYS).clip(max=columns)
        within = so_far[row, stop] - so_far[row, first]
        return within, so_far[row, high] - so_far[row, low] - within

    (meanwhile, nearby), (_, own_nearby) = sums(others), sums(devices)
    # The share is itself a guess, so the chance of no device is a negative binomial's.
    surprise = own_nearby * np.log1p(meanwhile / np.maximum(nearby, 1))
    # People come in groups, and some days suit a store. Both make an empty day likelier.
    spread = np.square(heard.residuals()).sum(axis=1) / np.maximum((devices > 0).sum(axis=1) - 1, 1)
    spread = np.maximum(spread, 1.001)
    return row, first, stop, surprise * (np.log(spread) / (spread - 1))[row]


def _openness(heard: Heard, others: np.ndarray) -> np.ndarray:
    """Return a weight for each sensor and day, which is 0 on a weekday when its store is shut."""
    is_weekday = np.eye(7)[weekday_of(heard.days)]
    own, rest = heard.devices @ is_weekday, others @ is_weekday
    usual = rest * (own.sum(axis=1) / np.maximum(rest.sum(axis=1), 1))[:, None]
    weights = np.where(heard.is_due @ is_weekday > 1, own / np.maximum(usual, 1e-9), 1)
    return np.minimum(2 * weights, 1)[:, weekday_of(heard.days)]
