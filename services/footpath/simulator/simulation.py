"""Running a whole simulation, which gives the files that a mall would have and the truth."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from footpath.shared.errors import InputError
from footpath.simulator import behaviour, radio
from footpath.simulator.mall import (
    AGES,
    CLOSING_HOUR,
    GENDERS,
    MAX_PATTERNS,
    OPENING_HOUR,
    Mall,
    build_mall,
)

_OTHERS_PROBE_SECONDS = 180
_SECOND_DEVICE_SHARE = 0.05


@dataclass(frozen=True)
class Simulation:
    """A simulated mall and its visitors. The input files are derived from these fields."""

    mall: Mall
    # Each visitor's gender and age, as gender * len(AGES) + age.
    groups: np.ndarray
    # The true stays: person, visit, habit (the visit's pattern), store, is_quick, start and end in
    # Unix seconds, walk (the seconds to the next stay) and radio (a position in `devices`).
    stays: pl.DataFrame
    # A row a device: device, person, enrolled, labelled.
    devices: pl.DataFrame
    # The sensors that fail for a while: store, and first_day and last_day from 0.
    outages: pl.DataFrame
    # The start of the first day, in Unix seconds.
    first_midnight: int
    days: int
    probe_seconds: float
    seed: int
    reception: radio.Reception = radio.USUAL_RECEPTION

    @cached_property
    def sightings(self) -> pl.DataFrame:
        """Return the sensor log in order of time: device, sensor, time (Unix seconds), rssi."""
        rng, stores = np.random.default_rng([self.seed, 2]), len(self.mall.stores)
        others, ids = radio.other_radios(stores, self.days, len(self.groups) // 2, rng)
        others = others.with_columns(
            pl.col("radio") + self.devices.height, pl.col("start", "end") + self.first_midnight
        )
        shoppers = radio.hear(self.stays, self.mall, self.probe_seconds, rng, self.reception)
        log = pl.concat([shoppers, radio.hear(others, self.mall, _OTHERS_PROBE_SECONDS, rng)])
        log = log.filter(~self.is_in_an_outage("time")).sort("time", maintain_order=True)
        return log.select(
            device=pl.concat([self.devices["device"], ids]).gather(log["radio"]),
            sensor=pl.Series(self.mall.sensors).gather(log["store"]),
            time="time",
            rssi="rssi",
        )

    def is_in_an_outage(self, time: str) -> pl.Expr:
        """Return whether a row's `store` has no sensor at the Unix time in this column."""
        day = (pl.col(time) - self.first_midnight) // 86_400
        is_down = (
            (pl.col("store") == store) & day.is_between(first_day, last_day)
            for store, first_day, last_day in self.outages.rows()
        )
        return pl.any_horizontal(pl.repeat(False, pl.len()), *is_down)

    @property
    def places(self) -> pl.DataFrame:
        """Return the places file, with a row a store: sensor, place, category, floor, x, y."""
        mall = self.mall
        x, y = mall.positions.round(1).T
        names = {"sensor": mall.sensors, "place": mall.stores, "category": mall.categories}
        return pl.DataFrame({**names, "floor": mall.floor_names, "x": x, "y": y})

    @cached_property
    def truth(self) -> pl.DataFrame:
        """Return the true attributes, with a row a visitor: customer_id, gender, age."""
        return pl.DataFrame(
            {
                "customer_id": [f"C{self.seed}-{n:06d}" for n in range(len(self.groups))],
                "gender": pl.Series(GENDERS).gather(self.groups // len(AGES)),
                "age": pl.Series(AGES).gather(self.groups % len(AGES)),
            }
        )

    @property
    def people(self) -> pl.DataFrame:
        """Return the customer list: device, customer_id, and gender and age where stated."""
        rows = self.devices.filter("enrolled")
        rows = rows.hstack(self.truth[rows["person"]])
        stated = [pl.when("labelled").then(name).alias(name) for name in ("gender", "age")]
        return rows.select("device", "customer_id", *stated)

    def best_probabilities(self) -> dict[str, np.ndarray]:
        """Return each attribute's (visitor, value) probabilities under the true model.

        No model that sees only sightings can expect to score better.
        """
        joint = behaviour.posterior(self.mall, self.stays, len(self.groups))
        joint = joint.reshape(-1, len(GENDERS), len(AGES))
        return {"gender": joint.sum(axis=2), "age": joint.sum(axis=1)}

    def write(self, folder: Path) -> None:
        """Write sightings.csv, places.csv, people.csv, truth.csv and venue.toml to `folder`."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("sightings", "places", "people", "truth"):
            getattr(self, name).write_csv(folder / f"{name}.csv")
        hours = f"{OPENING_HOUR}:00-{CLOSING_HOUR}:00"
        (folder / "venue.toml").write_text(f'timezone = "UTC"\nopening_hours = "{hours}"\n')


def simulate(
    visitors: int = 3000,
    *,
    seed: int = 0,
    stores: int = 110,
    habits: int = 5,
    days: int = 28,
    visits: float = 1.8,
    probe_seconds: float = 60,
    enrolled: float = 1.0,
    labelled: float = 0.5,
    failing_sensors: int | None = None,
    first_day: dt.date = dt.date(2026, 3, 2),
    mall: Mall | None = None,
) -> Simulation:
    """Simulate `visitors` visitors who each come `visits` times on average in `days` days.

    `habits` is the number of planted patterns, and a device probes about every `probe_seconds`.
    `enrolled` is the share of visitors on the customer list, and `labelled` the share of those who
    stated their gender and age. `failing_sensors` fall silent for some days: one in fifty, unless
    it is given. Pass another simulation's `mall` to fill it with new visitors.
    """
    if not 1 <= habits <= MAX_PATTERNS or stores < 2 or visitors < 1 or visits < 1:
        raise InputError(f"Simulate 1 to {MAX_PATTERNS} habits, 2 or more stores, and some visits.")
    mall = mall or build_mall(stores, habits, np.random.default_rng([seed, 0]))
    failing = len(mall.stores) // 50 if failing_sensors is None else failing_sensors
    if not 0 <= failing <= len(mall.stores):
        raise InputError(f"failing_sensors must be from 0 to {len(mall.stores)}, not {failing}.")
    outages = radio.plan_outages(len(mall.stores), days, failing, np.random.default_rng([seed, 3]))
    rng = np.random.default_rng([seed, 1])
    groups = rng.choice(len(behaviour.GROUP_SHARES), visitors, p=behaviour.GROUP_SHARES)
    weekdays = (first_day.weekday() + np.arange(days)) % 7
    stays = behaviour.plan_stays(mall, groups, weekdays, visits, rng)

    # Some visitors carry a second device on every other visit.
    with_two_devices = np.flatnonzero(rng.random(visitors) < _SECOND_DEVICE_SHARE)
    owner, second_device = np.r_[np.arange(visitors), with_two_devices], np.arange(visitors)
    second_device[with_two_devices] = visitors + np.arange(len(with_two_devices))
    person = stays["person"].to_numpy()
    devices = {
        "device": radio.addresses(len(owner), rng),
        "person": owner,
        "enrolled": (rng.random(visitors) < enrolled)[owner],
        "labelled": (rng.random(visitors) < labelled)[owner],
    }
    midnight = int(dt.datetime.combine(first_day, dt.time(), dt.UTC).timestamp())
    stays = stays.with_columns(
        pl.col("start", "end") + midnight,
        radio=np.where(stays["visit"].to_numpy() % 2, second_device[person], person),
    )
    return Simulation(
        mall, groups, stays, pl.DataFrame(devices), outages, midnight, days, probe_seconds, seed
    )
