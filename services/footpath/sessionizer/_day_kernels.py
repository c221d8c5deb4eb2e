"""Compiled loops over device-days: the sightings of one device that start on one day.

Times are microseconds. `order[offsets[g]:offsets[g + 1]]` are the rows of device-day g, by time.
"""

import numpy as np
from numba import njit

from footpath.shared.domain.clock import DAY_US, HOUR_US

_NIGHT_FROM_US, _NIGHT_UNTIL_US = HOUR_US, 5 * HOUR_US
_WATCHES = 6
_WATCH_US = DAY_US // _WATCHES


@njit(cache=True, nogil=True)
def possible_repeats(
    order: np.ndarray, offsets: np.ndarray, time: np.ndarray, sensor: np.ndarray, sensors: int
) -> np.ndarray:
    """Return which rows share their device-day, time and sensor with another."""
    shared = np.zeros(len(order), np.bool_)
    latest = np.full(sensors, -1, np.int64)
    for g in range(len(offsets) - 1):
        for i in range(offsets[g], offsets[g + 1]):
            row, before = order[i], latest[sensor[order[i]]]
            if before >= offsets[g] and time[order[before]] == time[row]:
                shared[row] = shared[order[before]] = True
            latest[sensor[row]] = i
    return shared


@njit(cache=True, nogil=True)
def measure_days(
    order: np.ndarray,
    offsets: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    wall_clock: np.ndarray,
    counts_as_heard: np.ndarray,
    reach: np.ndarray,
    hashes: np.ndarray,
    gap: int,
) -> np.ndarray:
    """Return a row for each device-day: (first, last, reach, present, night, all day, hash).

    `present` is the time heard, without silences over `gap`. `night` is 1 if the device was heard
    between 01:00 and 05:00, and `all day` if it was heard in each four hours of the clock.
    """
    measures = np.empty((len(offsets) - 1, 7), np.int64)
    for g in range(len(offsets) - 1):
        first = last = furthest = start[order[offsets[g]]]
        present = night = watches = total = until = 0
        for i in range(offsets[g], offsets[g + 1]):
            row = order[i]
            total += hashes[row]
            furthest = max(furthest, reach[row])
            if not counts_as_heard[row]:
                continue
            present += max(end[row] - (until if start[row] - until <= gap else start[row]), 0)
            until = max(until, end[row])
            from_clock = wall_clock[row] % DAY_US
            to_clock = from_clock + end[row] - start[row]
            next_night = _NIGHT_FROM_US + (DAY_US if from_clock >= _NIGHT_UNTIL_US else 0)
            night |= to_clock >= next_night
            for watch in range(from_clock // _WATCH_US, to_clock // _WATCH_US + 1):
                watches |= 1 << watch % _WATCHES
        measures[g, 0], measures[g, 1], measures[g, 2] = first, max(last, until), furthest
        measures[g, 3], measures[g, 4] = present, night
        measures[g, 5], measures[g, 6] = watches == 2**_WATCHES - 1, total
    return measures


@njit(cache=True, nogil=True)
def starts_of_runs(
    visitor: np.ndarray,
    day: np.ndarray,
    first: np.ndarray,
    reach: np.ndarray,
    reach_day: np.ndarray,
    gap: int,
) -> np.ndarray:
    """Return which rows, sorted by visitor and time, no earlier row of that visitor can affect."""
    starts = np.empty(len(visitor), np.bool_)
    furthest = furthest_day = 0
    for i in range(len(visitor)):
        is_new_visitor = i == 0 or visitor[i] != visitor[i - 1]
        starts[i] = is_new_visitor or (day[i] > furthest_day and first[i] - furthest > gap)
        if starts[i]:
            furthest = furthest_day = 0
        furthest, furthest_day = max(furthest, reach[i]), max(furthest_day, reach_day[i])
    return starts
