"""A venue's places, and which sensors stand for them on which dates."""

import datetime as dt
import difflib
import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from footpath.shared.domain.clock import day_of
from footpath.shared.domain.identifiers import canonical, without_network
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import NamedPattern
from footpath.shared.schemas.versioned import Versioned

MAX_SENSORS = 20_000
NO_PLACE = -1
_NOWHERE = {"floor": None, "x": None, "y": None}


class Tenancy(BaseModel):
    """The dates, inclusive, on which a sensor belongs to a place."""

    sensor: str
    first_date: dt.date = dt.date.min
    last_date: dt.date = dt.date.max


class Place(BaseModel):
    name: str
    category: str
    sensors: list[str]
    # A sensor that has no tenancy here belongs to the place on every date.
    tenancies: list[Tenancy] = []
    sensitive: bool = False
    outside: bool = False
    floor: str | None = None
    # Its position on the floor, in any one unit.
    x: float | None = None
    y: float | None = None


class Assignment(NamedTuple):
    """A sensor's place (a position in `Places.items`) for some days, counted from 1970."""

    first_day: int
    last_day: int
    place: int


class Places(Versioned):
    """Places in order of name.

    Stored stays refer to a place by its id. Arrays and models use its position in this list.
    """

    items: list[Place]

    @classmethod
    def one_for_each(cls, sensors: Sequence[str]) -> Places:
        """Return each sensor as its own place and category."""
        spelling: dict[str, str] = {}
        names = access_points(sensors)
        for key, sensor in sorted(zip(sensor_keys(names), names, strict=True)):
            spelling.setdefault(key, sensor)
        return cls(items=[Place(name=s, category=s, sensors=[s]) for s in spelling.values()])

    @cached_property
    def names(self) -> list[str]:
        return [place.name for place in self.items]

    @cached_property
    def ids(self) -> pl.Series:
        """Each place's id. It comes from the name alone, so no other change can move it."""
        digests = (hashlib.sha256(key.encode()).digest()[:7] for key in sensor_keys(self.names))
        return pl.Series("place_id", map(int.from_bytes, digests), pl.Int64)

    @cached_property
    def categories(self) -> list[str]:
        return sorted({place.category for place in self.items}, key=lambda c: (c.casefold(), c))

    @cached_property
    def category_of_place(self) -> np.ndarray:
        position = {category: index for index, category in enumerate(self.categories)}
        return np.array([position[place.category] for place in self.items], np.int32)

    @cached_property
    def is_sensitive(self) -> np.ndarray:
        return np.array([place.sensitive for place in self.items], bool)

    @cached_property
    def is_outside(self) -> np.ndarray:
        return np.array([place.outside for place in self.items], bool)

    @cached_property
    def sensors(self) -> list[str]:
        return list(dict.fromkeys(sensor for place in self.items for sensor in place.sensors))

    @cached_property
    def visible(self) -> Places:
        """The places that are not sensitive."""
        return Places(items=[place for place in self.items if not place.sensitive])

    @cached_property
    def countable(self) -> Places:
        """The places at which stays are kept: those that are neither sensitive nor outside."""
        return Places(items=[place for place in self.visible.items if not place.outside])

    def without_positions(self) -> Places:
        return Places(items=[place.model_copy(update=_NOWHERE) for place in self.items])

    def anonymised(self) -> Places:
        """Return the places without the names of sensitive ones, which then come last."""
        hidden = [
            place.model_copy(update={"name": f"(hidden {number})", "category": "", **_NOWHERE})
            for number, place in enumerate(place for place in self.items if place.sensitive)
        ]
        return Places(items=self.visible.items + hidden)

    @cached_property
    def _assignments_by_key(self) -> dict[str, list[Assignment]]:
        key_of = dict(zip(self.sensors, sensor_keys(self.sensors), strict=True))
        found = defaultdict(list)
        for position, place in enumerate(self.items):
            undated = set(place.sensors) - {tenancy.sensor for tenancy in place.tenancies}
            for tenancy in [*place.tenancies, *(Tenancy(sensor=sensor) for sensor in undated)]:
                days = day_of(tenancy.first_date), day_of(tenancy.last_date)
                found[key_of[tenancy.sensor]].append(Assignment(*days, position))
        return {key: sorted(found[key]) for key in sorted(found)}

    @cached_property
    def _assignments_by_loose_key(self) -> dict[str, list[Assignment]]:
        exact, by_access_point = self._assignments_by_key, defaultdict(set)
        for key, found in zip(sensor_keys(access_points(list(exact))), exact.values(), strict=True):
            by_access_point[key].add(tuple(found))
        agreed = {
            key: list(found.pop()) for key, found in by_access_point.items() if len(found) == 1
        }
        return agreed | {key.casefold(): found for key, found in exact.items()}

    def assignments(self, sensors: Sequence[str]) -> list[list[Assignment]]:
        """Return each sensor's places by date.

        Letter case, and the network in MAC:SSID, count only if they tell two sensors apart.
        """
        exact = self._assignments_by_key
        loose = self._assignments_by_loose_key
        keys = zip(sensor_keys(sensors), sensor_keys(access_points(sensors)), strict=True)
        return [
            exact.get(key) or loose.get(key.casefold()) or loose.get(access_point, [])
            for key, access_point in keys
        ]

    def knows(self, sensors: Sequence[str]) -> np.ndarray:
        """Return whether each sensor has a place on any date."""
        return np.array([bool(found) for found in self.assignments(sensors)], bool)

    def hides(self, sensors: Sequence[str]) -> np.ndarray:
        """Return whether each sensor is at a sensitive place on any date."""
        found = self.assignments(sensors)
        return np.array([any(self.is_sensitive[one.place] for one in own) for own in found], bool)

    def locate(self, sensors: Sequence[str], codes: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return each sighting's place, or NO_PLACE. Its sensor is `sensors[codes[i]]`."""
        by_sensor = self.assignments(sensors)
        places = np.full(len(codes), NO_PLACE, np.int32)
        missing = Assignment(0, 0, NO_PLACE)
        # Each turn tries every sensor's next assignment. Without dates there is one turn.
        for turn in range(max(map(len, by_sensor), default=0)):
            table = np.array([own[turn] if own[turn:] else missing for own in by_sensor], np.int32)
            first_day, last_day, place = (column[codes] for column in table.T)
            np.putmask(places, (first_day <= days) & (days <= last_day) & (place >= 0), place)
        return places

    def sharing_sensors(self, other: Places) -> set[tuple[int, int]]:
        """Return the pairs (position here, position in `other`) that share a sensor on a date."""
        own, theirs = self.assignments(self.sensors), other.assignments(self.sensors)
        return {
            (first.place, second.place)
            for here, there in zip(own, theirs, strict=True)
            for first in here
            for second in there
            if first.first_day <= second.last_day and second.first_day <= first.last_day
        }

    def of_pattern(self, name: str, pattern: NamedPattern) -> list[int]:
        """Return the places that a named pattern lists in any letter case, or else all places."""
        found: set[int] = set()
        for kind, wanted, known in (
            ("category", pattern.categories, [place.category for place in self.items]),
            ("place", pattern.places, self.names),
        ):
            for one in wanted:
                matches = [i for i, text in enumerate(known) if text.casefold() == one.casefold()]
                if not matches:
                    (nearest,) = difflib.get_close_matches(one, known, 1, 0) or [""]
                    raise InputError(
                        f"The pattern {name!r} names the {kind} {one!r}, which the venue lacks. "
                        f"The nearest is {nearest!r}."
                    )
                found.update(matches)
        return sorted(found or range(len(self.items)))


def sensor_keys(sensors: Sequence[str]) -> list[str]:
    """Return the ids in the one spelling by which they are compared."""
    return canonical(pl.Series(sensors, dtype=pl.String).str.replace_all("\u00a0", " ")).to_list()


def access_points(sensors: Sequence[str]) -> list[str]:
    """Return the sensors without the network of any that is written MAC:SSID."""
    names = without_network(pl.lit(pl.Series(sensors, dtype=pl.String)))
    return pl.select(names).to_series().to_list()
