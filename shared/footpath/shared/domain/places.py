"""A venue's places, and which sensors stand for them."""

import difflib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import BaseModel

from footpath.shared.domain.identifiers import canonical
from footpath.shared.errors import InputError
from footpath.shared.schemas.settings import NamedPattern

MAX_SENSORS = 20_000


class Place(BaseModel):
    name: str
    category: str
    sensors: list[str]
    sensitive: bool = False


class Places(BaseModel):
    """Places in order of name. Stays refer to a place by its position here."""

    items: list[Place]

    @classmethod
    def one_for_each(cls, sensors: Sequence[str]) -> "Places":
        """Each sensor as its own place and category."""
        spelling: dict[str, str] = {}
        for key, sensor in sorted(zip(sensor_keys(sensors), sensors, strict=True)):
            spelling.setdefault(key, sensor)
        return cls(items=[Place(name=s, category=s, sensors=[s]) for s in spelling.values()])

    @cached_property
    def names(self) -> list[str]:
        return [place.name for place in self.items]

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
    def visible(self) -> "Places":
        """The places that are not sensitive."""
        return Places(items=[place for place in self.items if not place.sensitive])

    @cached_property
    def sensors(self) -> list[str]:
        return [sensor for place in self.items for sensor in place.sensors]

    @cached_property
    def sensitive_sensors(self) -> list[str]:
        return [sensor for place in self.items if place.sensitive for sensor in place.sensors]

    def locate(self, sensors: Sequence[str]) -> np.ndarray:
        """Each sensor's place, or -1. Letter case counts only where it tells sensors apart."""
        owners = [index for index, place in enumerate(self.items) for _ in place.sensors]
        exact = dict(zip(sensor_keys(self.sensors), owners, strict=True))
        loose = {key.casefold(): owner for key, owner in exact.items()}
        found = [exact.get(key, loose.get(key.casefold(), -1)) for key in sensor_keys(sensors)]
        return np.array(found, np.int32)

    def hides(self, sensors: Sequence[str]) -> np.ndarray:
        """Return whether each sensor is at a sensitive place."""
        return np.append(self.is_sensitive, False)[self.locate(sensors)]

    def of_pattern(self, name: str, pattern: NamedPattern) -> list[int]:
        """The places that a named pattern lists, in any letter case. All, if it lists none."""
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
    return pl.select(canonical(pl.lit(pl.Series(sensors, dtype=pl.String)))).to_series().to_list()
