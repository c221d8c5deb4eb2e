"""What the sensors hear: probes, echoes from next door, missed frames and other radios."""

import numpy as np
import polars as pl

from footpath.shared.domain.stays import ranks_within
from footpath.simulator.mall import CLOSES, OPENS

# stores away: (chance that the sensor there hears a probe, mean dBm)
_REACH = {0: (0.88, -58), 1: (0.5, -70), -1: (0.5, -70), 2: (0.15, -79), -2: (0.15, -79)}
_FADING_DB = 5.5
_PHONE_SPREAD_DB = 4
_CORRIDOR_DBM = -78
_FAINTEST_DBM = -95


def addresses(count: int, rng: np.random.Generator, *, local: bool = False) -> pl.Series:
    octets = rng.integers(0, 256, (count, 6), np.uint8)
    octets[:, 0] = octets[:, 0] & 0xFC | (2 if local else 0)
    return pl.Series([row.tobytes().hex(":") for row in octets], dtype=pl.String)


def hear(
    stays: pl.DataFrame, stores: int, probe_seconds: float, rng: np.random.Generator
) -> pl.DataFrame:
    """Sightings (radio, store, time, rssi) of stays (radio, store, start, end, walk)."""
    start, end, walk = (stays[name].to_numpy() for name in ("start", "end", "walk"))
    radio, store = stays["radio"].to_numpy(), stays["store"].to_numpy()
    probes = np.ceil((end + walk - start) / probe_seconds).astype(np.int64)
    stay = np.repeat(np.arange(len(start)), probes)
    beat = ranks_within(probes) + rng.random(len(start))[stay] + rng.uniform(0, 0.3, len(stay))
    time = start[stay] + beat * probe_seconds
    gain = rng.normal(0, _PHONE_SPREAD_DB, radio.max(initial=0) + 1)[radio]

    def heard(chosen: np.ndarray, away: int | np.ndarray, dbm: int) -> pl.DataFrame:
        of = stay[chosen]
        rssi = np.rint(dbm + gain[of] + rng.normal(0, _FADING_DB, len(of))).astype(np.int16)
        at = ((store[of] + away) % stores).astype(np.int32)
        columns = {"radio": radio[of], "store": at, "time": time[chosen].astype(np.int64)}
        return pl.DataFrame({**columns, "rssi": rssi}).filter(pl.col("rssi") >= _FAINTEST_DBM)

    inside = time <= end[stay]
    frames = [
        heard(inside & (rng.random(len(stay)) < chance), away, dbm)
        for away, (chance, dbm) in _REACH.items()
    ]
    walking = ~inside & (time < (end + walk)[stay])
    frames.append(heard(walking, rng.integers(-6, 7, walking.sum()), _CORRIDOR_DBM))
    return pl.concat(frames)


def other_radios(
    stores: int, days: int, passers: int, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.Series]:
    """Stays of two fixed devices, two staff phones and passing random addresses, and their ids."""
    midnight = np.arange(days) * 86_400
    hours = [(0, 23.8), (0, 23.8), (OPENS + 0.1, OPENS + 8), (CLOSES - 8, CLOSES - 0.2)]
    passing = rng.choice(midnight, passers) + rng.uniform(OPENS, CLOSES - 0.2, passers) * 3600
    radio = np.r_[np.repeat(np.arange(len(hours)), days), len(hours) + np.arange(passers)]
    stays = {
        "radio": radio,
        "store": rng.integers(0, stores, len(hours) + passers)[radio],
        "start": np.concatenate([*(midnight + 3600 * first for first, _ in hours), passing]),
        "end": np.concatenate([*(midnight + 3600 * last for _, last in hours), passing + 420]),
        "walk": 0.0,
    }
    ids = pl.concat([addresses(len(hours), rng), addresses(passers, rng, local=True)])
    return pl.DataFrame(stays), ids
