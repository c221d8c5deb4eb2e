"""Turning true stays into the sightings that Wi-Fi sensors would log.

A device, called a radio here, sends probe requests at intervals. Its store's sensor misses some,
and the sensors of neighbouring stores hear some too. Times are in seconds, and signal strength
(RSSI) is in dBm.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from footpath.shared.domain.stays import ranks_within
from footpath.simulator.mall import CLOSING_HOUR, OPENING_HOUR, Mall


class Reception(NamedTuple):
    """How well sensors hear a probe."""

    # For a sensor this many doors away: the probability that it hears one, and the mean dBm.
    by_offset: dict[int, tuple[float, int]]
    # The standard deviation of a signal.
    fading_db: float


USUAL_RECEPTION = Reception(
    {0: (0.88, -58), 1: (0.5, -70), -1: (0.5, -70), 2: (0.15, -79), -2: (0.15, -79)}, 5.5
)
_PHONE_SPREAD_DB = 4
_CORRIDOR_DBM = -78
_MIN_RSSI_DBM = -95


def addresses(count: int, rng: np.random.Generator, *, local: bool = False) -> pl.Series:
    """Return random MAC addresses. `local` sets the bit that marks a randomised address."""
    octets = rng.integers(0, 256, (count, 6), np.uint8)
    octets[:, 0] = octets[:, 0] & 0xFC | (2 if local else 0)
    return pl.Series([row.tobytes().hex(":") for row in octets], dtype=pl.String)


def hear(
    stays: pl.DataFrame,
    mall: Mall,
    probe_seconds: float,
    rng: np.random.Generator,
    reception: Reception = USUAL_RECEPTION,
) -> pl.DataFrame:
    """Return the sightings (radio, store, time, rssi) of stays (radio, store, start, end, walk).

    A radio probes about every `probe_seconds`, also during the `walk` seconds after a stay.
    """
    start, end, walk = (stays[name].to_numpy() for name in ("start", "end", "walk"))
    radio, store = stays["radio"].to_numpy(), stays["store"].to_numpy()
    probes = np.ceil((end + walk - start) / probe_seconds).astype(np.int64)
    stay = np.repeat(np.arange(len(start)), probes)
    probe_number = (
        ranks_within(probes) + rng.random(len(start))[stay] + rng.uniform(0, 0.3, len(stay))
    )
    time = start[stay] + probe_number * probe_seconds
    gain_db = rng.normal(0, _PHONE_SPREAD_DB, radio.max(initial=0) + 1)[radio]

    def sightings_of(chosen: np.ndarray, offset: int | np.ndarray, dbm: int) -> pl.DataFrame:
        chosen_stay = stay[chosen]
        rssi = np.rint(
            dbm + gain_db[chosen_stay] + rng.normal(0, reception.fading_db, len(chosen_stay))
        ).astype(np.int16)
        sensor = mall.neighbour(store[chosen_stay], offset).astype(np.int32)
        columns = {
            "radio": radio[chosen_stay],
            "store": sensor,
            "time": time[chosen].astype(np.int64),
        }
        return pl.DataFrame({**columns, "rssi": rssi}).filter(pl.col("rssi") >= _MIN_RSSI_DBM)

    inside = time <= end[stay]
    frames = [
        sightings_of(inside & (rng.random(len(stay)) < probability), offset, dbm)
        for offset, (probability, dbm) in reception.by_offset.items()
    ]
    walking = ~inside & (time < (end + walk)[stay])
    frames.append(sightings_of(walking, rng.integers(-6, 7, walking.sum()), _CORRIDOR_DBM))
    return pl.concat(frames)


def other_radios(
    stores: int, days: int, passers: int, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.Series]:
    """Return the stays and the addresses of radios that belong to no visitor.

    These are two fixed devices, two staff phones, and `passers` passers-by. Most of those linger
    under a randomised address, and the rest walk past under their own.
    """
    walkers = passers // 4
    lingers = np.arange(passers) >= walkers
    midnight = np.arange(days) * 86_400
    hours = [
        (0, 23.8),
        (0, 23.8),
        (OPENING_HOUR + 0.1, OPENING_HOUR + 8),
        (CLOSING_HOUR - 8, CLOSING_HOUR - 0.2),
    ]
    passing = (
        rng.choice(midnight, passers)
        + rng.uniform(OPENING_HOUR, CLOSING_HOUR - 0.2, passers) * 3600
    )
    radio = np.r_[np.repeat(np.arange(len(hours)), days), len(hours) + np.arange(passers)]
    stays = {
        "radio": radio,
        "store": rng.integers(0, stores, len(hours) + passers)[radio],
        "start": np.concatenate([*(midnight + 3600 * first for first, _ in hours), passing]),
        "end": np.concatenate(
            [*(midnight + 3600 * last for _, last in hours), passing + 420 * lingers]
        ),
        "walk": np.r_[np.zeros(len(hours) * days), 150.0 * ~lingers],
    }
    ids = pl.concat(
        [addresses(len(hours) + walkers, rng), addresses(passers - walkers, rng, local=True)]
    )
    return pl.DataFrame(stays), ids


def plan_outages(stores: int, days: int, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Return the `store`, and the `first_day` and `last_day` from 0, of sensors that fail."""
    first_day = rng.integers(days // 3, max(days - 1, days // 3 + 1), count)
    last_day = np.minimum(first_day + rng.integers(1, 7, count), days - 1)
    store = rng.choice(stores, count, replace=False).astype(np.int32)
    return pl.DataFrame({"store": store, "first_day": first_day, "last_day": last_day})
